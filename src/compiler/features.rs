//! What the compiler offers. Both the predefined macros and the device queries read these lists.

/// Major, minor and patch.
pub type Version = (u32, u32, u32);

const V1: Version = (1, 0, 0);
const V3: Version = (3, 0, 0);

/// The version of OpenCL that the platform and the device report.
pub const OPENCL_VERSION: Version = (3, 1, 0);

/// The versions of OpenCL C that `-cl-std` takes.
pub const LANGUAGE_VERSIONS: &[Version] = &[(1, 0, 0), (1, 1, 0), (1, 2, 0), (2, 0, 0), (3, 0, 0), (3, 1, 0)];

/// The extensions that change the language. Each is also a macro.
pub const EXTENSIONS: &[(&str, Version)] = &[
    ("cl_khr_byte_addressable_store", V1),
    ("cl_khr_global_int32_base_atomics", V1),
    ("cl_khr_global_int32_extended_atomics", V1),
    ("cl_khr_local_int32_base_atomics", V1),
    ("cl_khr_local_int32_extended_atomics", V1),
    ("cl_khr_int64_base_atomics", V1),
    ("cl_khr_int64_extended_atomics", V1),
    ("cl_ext_float_atomics", V1),
    ("cl_khr_fp16", V1),
    ("cl_khr_fp64", V1),
    ("cl_khr_3d_image_writes", V1),
    ("cl_khr_depth_images", V1),
    ("cl_khr_extended_bit_ops", V1),
    ("cl_khr_integer_dot_product", (2, 0, 0)),
    ("cl_khr_kernel_clock", V1),
    ("cl_khr_subgroup_ballot", V1),
    ("cl_khr_subgroup_clustered_reduce", V1),
    ("cl_khr_subgroup_extended_types", V1),
    ("cl_khr_subgroup_non_uniform_arithmetic", V1),
    ("cl_khr_subgroup_non_uniform_vote", V1),
    ("cl_khr_subgroup_rotate", V1),
    ("cl_khr_subgroup_shuffle", V1),
    ("cl_khr_subgroup_shuffle_relative", V1),
    ("cl_intel_subgroups", V1),
    ("cl_intel_required_subgroup_size", V1),
];

/// The optional features of OpenCL C 3.0. Each is a macro from version 2.0 on.
pub const FEATURES: &[(&str, Version)] = &[
    ("__opencl_c_3d_image_writes", V3),
    ("__opencl_c_atomic_order_acq_rel", V3),
    ("__opencl_c_atomic_order_seq_cst", V3),
    ("__opencl_c_atomic_scope_all_devices", V3),
    ("__opencl_c_atomic_scope_device", V3),
    ("__opencl_c_ext_fp32_global_atomic_add", V3),
    ("__opencl_c_ext_fp32_global_atomic_min_max", V3),
    ("__opencl_c_ext_fp32_local_atomic_add", V3),
    ("__opencl_c_ext_fp32_local_atomic_min_max", V3),
    ("__opencl_c_ext_fp64_global_atomic_add", V3),
    ("__opencl_c_ext_fp64_global_atomic_min_max", V3),
    ("__opencl_c_ext_fp64_local_atomic_add", V3),
    ("__opencl_c_ext_fp64_local_atomic_min_max", V3),
    ("__opencl_c_fp16", V3),
    ("__opencl_c_fp64", V3),
    ("__opencl_c_generic_address_space", V3),
    ("__opencl_c_images", V3),
    ("__opencl_c_int64", V3),
    ("__opencl_c_integer_dot_product_input_4x8bit", V3),
    ("__opencl_c_integer_dot_product_input_4x8bit_packed", V3),
    ("__opencl_c_kernel_clock_scope_device", V3),
    ("__opencl_c_kernel_clock_scope_sub_group", V3),
    ("__opencl_c_kernel_clock_scope_work_group", V3),
    ("__opencl_c_pipes", V3),
    ("__opencl_c_program_scope_global_variables", V3),
    ("__opencl_c_read_write_images", V3),
    ("__opencl_c_subgroups", V3),
    ("__opencl_c_work_group_collective_functions", V3),
];

/// The sub-group sizes that a kernel may ask for.
pub const SUB_GROUP_SIZES: &[u32] = &[8, 16, 32];

//! What `clGetDeviceInfo` answers.

use std::ffi::CString;
use std::sync::LazyLock;

use opencl_sys::*;

use super::dispatch::ALL_FIELDS;
use super::handle::{Handle, reference_count};
use super::info::{Info, unknown};
use super::pipe::MAX_PACKET_BYTES;
use super::platform::{self, extensions};
use super::queue::HOST_QUEUE_FLAGS;
use crate::compiler::features::{FEATURES, LANGUAGE_VERSIONS, SUB_GROUP_SIZES};
use crate::compiler::spirv;
use crate::launch::{MAX_GROUP_SIZE, MAX_LOCAL_BYTES};
use crate::runtime::{BASE_ALIGNMENT, Device, Image, Result, Shared, machine};
use crate::settings::settings;

// From `cl_ext_float_atomics`, which `opencl-sys` lacks.
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4233;
/// Addition, minimum and maximum, in global and in local memory.
const FLOAT_ATOMICS: cl_bitfield = 0b110 | 0b110 << 16;

/// A kernel that names no sub-group size still runs well in groups of this many.
pub const PREFERRED_GROUP_MULTIPLE: usize = 16;
const MAX_PARAMETER_BYTES: usize = 4096;
const MAX_OBJECT_ARGS: cl_uint = 128;

pub fn answer(device: &Shared<Device>, query: cl_device_info) -> Result<Info> {
    let answer = identity(device, query)
        .or_else(|| intermediate_language(query))
        .or_else(|| execution(query))
        .or_else(|| arithmetic(query));
    answer.or_else(|| memory(query)).or_else(|| images_and_pipes(query)).ok_or_else(|| unknown(query))
}

fn identity(device: &Shared<Device>, query: cl_device_info) -> Option<Info> {
    let units = device.compute_units as cl_uint;
    Some(match query {
        CL_DEVICE_TYPE => CL_DEVICE_TYPE_CPU.into(),
        CL_DEVICE_NAME => Info::text(machine::processor_name()),
        CL_DEVICE_VENDOR => Info::text(platform::NAME),
        // Neither PCI nor Khronos has given us one.
        CL_DEVICE_VENDOR_ID => 0u32.into(),
        CL_DEVICE_PLATFORM => platform::platform().into(),
        CL_DEVICE_PROFILE => Info::text(platform::PROFILE),
        CL_DEVICE_VERSION => Info::text(platform::VERSION),
        CL_DEVICE_NUMERIC_VERSION => platform::NUMERIC_VERSION.into(),
        // Clients key their caches of binaries on this, and only a binary made while checking keeps its lines.
        CL_DRIVER_VERSION if settings().check => Info::text(concat!(env!("CARGO_PKG_VERSION"), "+check")),
        CL_DRIVER_VERSION => Info::text(env!("CARGO_PKG_VERSION")),
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => Info::text("v0000-01-01-00"),
        CL_DEVICE_UUID => uuid(machine::processor_name()),
        CL_DRIVER_UUID => uuid(platform::VERSION),
        CL_DEVICE_LUID_VALID => false.into(),
        CL_DEVICE_LUID => Info::list(&[0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_NODE_MASK => 0u32.into(),
        CL_DEVICE_AVAILABLE | CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => true.into(),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => machine::megahertz().into(),
        CL_DEVICE_MAX_COMPUTE_UNITS => units.into(),

        CL_DEVICE_EXTENSIONS => Info::names(extensions()),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => Info::versions(extensions()),
        // This query may name only a version whose every feature is offered, and 2.0 has device-side enqueue.
        CL_DEVICE_OPENCL_C_VERSION => Info::text("OpenCL C 1.2 CraneCL"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => make_version(1, 2, 0).into(),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let versions = LANGUAGE_VERSIONS.iter().filter(|&&(major, ..)| major != 2);
            Info::versions(&versions.map(|&version| ("OpenCL C", version)).collect::<Vec<_>>())
        }
        CL_DEVICE_OPENCL_C_FEATURES => Info::versions(FEATURES),
        CL_DEVICE_BUILT_IN_KERNELS => Info::text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => Info::default(),

        CL_DEVICE_PARENT_DEVICE => Handle::of_optional(device.parent.as_ref()).into(),
        CL_DEVICE_REFERENCE_COUNT => reference_count(device).into(),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => if units > 1 { units } else { 0 }.into(),
        CL_DEVICE_PARTITION_PROPERTIES if units > 1 => {
            Info::list(&[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS])
        }
        CL_DEVICE_PARTITION_PROPERTIES => 0isize.into(),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => 0u64.into(),
        CL_DEVICE_PARTITION_TYPE => Info::list(&device.partition),
        _ => return None,
    })
}

/// The same for the same name, in every process.
fn uuid(name: &str) -> Info {
    Info::list(&[0, 1, 2, 3].map(|word| crc32fast::hash(format!("{word} {} {name}", platform::NAME).as_bytes())))
}

fn intermediate_language(query: cl_device_info) -> Option<Info> {
    // These two queries answer with pointers to strings that last as long as the driver.
    static INSTRUCTION_SETS: LazyLock<Vec<CString>> = LazyLock::new(|| c_strings(spirv::INSTRUCTION_SETS));
    static EXTENSIONS: LazyLock<Vec<CString>> = LazyLock::new(|| c_strings(spirv::EXTENSIONS));
    let addresses =
        |names: &[CString]| Info::list(&names.iter().map(|name| name.as_ptr() as usize).collect::<Vec<_>>());
    let versions = spirv::VERSIONS.iter();
    Some(match query {
        CL_DEVICE_IL_VERSION => {
            Info::text(versions.map(|(major, minor)| format!("SPIR-V_{major}.{minor}")).collect::<Vec<_>>().join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            Info::versions(&versions.map(|&(major, minor)| ("SPIR-V", (major, minor, 0))).collect::<Vec<_>>())
        }
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => addresses(&INSTRUCTION_SETS),
        CL_DEVICE_SPIRV_EXTENSIONS => addresses(&EXTENSIONS),
        CL_DEVICE_SPIRV_CAPABILITIES => Info::list(spirv::CAPABILITIES),
        _ => return None,
    })
}

fn c_strings(names: &[&str]) -> Vec<CString> {
    names.iter().flat_map(|&name| CString::new(name)).collect()
}

fn execution(query: cl_device_info) -> Option<Info> {
    const ATOMICS: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
        | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | CL_DEVICE_ATOMIC_SCOPE_DEVICE
        | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;
    Some(match query {
        CL_DEVICE_EXECUTION_CAPABILITIES => (CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL).into(),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => MAX_GROUP_SIZE.into(),
        CL_DEVICE_MAX_WORK_GROUP_SIZES => Info::list(&[MAX_GROUP_SIZE; 3]),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => PREFERRED_GROUP_MULTIPLE.into(),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => true.into(),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => (MAX_GROUP_SIZE as cl_uint / SUB_GROUP_SIZES[0]).into(),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => false.into(),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => {
            Info::list(&SUB_GROUP_SIZES.iter().map(|&size| size as usize).collect::<Vec<_>>())
        }
        CL_DEVICE_MAX_PARAMETER_SIZE => MAX_PARAMETER_BYTES.into(),
        CL_DEVICE_MAX_CONSTANT_ARGS => MAX_OBJECT_ARGS.into(),
        CL_DEVICE_PRINTF_BUFFER_SIZE => (1usize << 20).into(),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => 1usize.into(),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => (CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
            | CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
            | CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR)
            .into(),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => true.into(),

        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => ATOMICS.into(),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => (ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM).into(),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT | CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => {
            FLOAT_ATOMICS.into()
        }
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => 0u64.into(),
        // Zero means that of the type.
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => 0u32.into(),

        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES | CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => {
            HOST_QUEUE_FLAGS.into()
        }
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => 0u64.into(),
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => {
            (CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR).into()
        }
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => ALL_FIELDS.into(),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => 0u64.into(),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS => 0u32.into(),
        _ => return None,
    })
}

#[expect(non_upper_case_globals)]
fn arithmetic(query: cl_device_info) -> Option<Info> {
    // Only conversions can ask for the directed roundings.
    const IEEE: cl_device_fp_config =
        CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA;
    Some(match query {
        CL_DEVICE_SINGLE_FP_CONFIG => (IEEE | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT).into(),
        CL_DEVICE_DOUBLE_FP_CONFIG | CL_DEVICE_HALF_FP_CONFIG => IEEE.into(),
        // A work-item is one lane, so programs that size their types by these run best with scalars.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => 1u32.into(),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => {
            (CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED).into()
        }
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => Info::list(&[CL_FALSE; 6]),
        _ => return None,
    })
}

fn memory(query: cl_device_info) -> Option<Info> {
    Some(match query {
        CL_DEVICE_ADDRESS_BITS => usize::BITS.into(),
        CL_DEVICE_ENDIAN_LITTLE | CL_DEVICE_HOST_UNIFIED_MEMORY => true.into(),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => false.into(),
        CL_DEVICE_GLOBAL_MEM_SIZE => machine::memory_size().into(),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => Device::max_allocation().into(),
        // Nothing enforces these two. Programs size their own buffers by them, so they are kept modest.
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => (4u64 << 20).into(),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => (16usize << 20).into(),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => (8 * BASE_ALIGNMENT as cl_uint).into(),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => (BASE_ALIGNMENT as cl_uint).into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => CL_READ_WRITE_CACHE.into(),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => 64u32.into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => machine::cache_size().into(),
        CL_DEVICE_LOCAL_MEM_TYPE => CL_GLOBAL.into(),
        CL_DEVICE_LOCAL_MEM_SIZE => (MAX_LOCAL_BYTES as u64).into(),
        CL_DEVICE_SVM_CAPABILITIES => (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
            | CL_DEVICE_SVM_ATOMICS)
            .into(),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => (CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL
            | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL
            | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL
            | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL)
            .into(),
        _ => return None,
    })
}

fn images_and_pipes(query: cl_device_info) -> Option<Info> {
    Some(match query {
        CL_DEVICE_IMAGE_SUPPORT | CL_DEVICE_PIPE_SUPPORT => true.into(),
        CL_DEVICE_MAX_READ_IMAGE_ARGS
        | CL_DEVICE_MAX_WRITE_IMAGE_ARGS
        | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS
        | CL_DEVICE_MAX_SAMPLERS
        | CL_DEVICE_MAX_PIPE_ARGS => MAX_OBJECT_ARGS.into(),
        // In pixels.
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => 1u32.into(),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => Image::MAX_2D.into(),
        CL_DEVICE_IMAGE3D_MAX_WIDTH | CL_DEVICE_IMAGE3D_MAX_HEIGHT | CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            Image::MAX_3D.into()
        }
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => Image::MAX_BUFFER_PIXELS.into(),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => Image::MAX_LAYERS.into(),
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => 16u32.into(),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => MAX_PACKET_BYTES.into(),
        _ => return None,
    })
}

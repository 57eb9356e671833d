//! Compiling, linking and program binaries.

use super::*;
use crate::harness::producers::Producer;
use crate::harness::{Program, info_text, test_file};

fn compiled(device: &Device, program: Program, options: &std::ffi::CStr, header: &str) -> Program {
    let (header, name) = (device.source(header), c"sub/header.h".as_ptr());
    let status =
        unsafe { clCompileProgram(program.0, 0, null(), options.as_ptr(), 1, &header.0, &name, None, null_mut()) };
    assert_eq!(status, CL_SUCCESS, "{}", device.build_log(&program));
    program
}

fn link(device: &Device, options: &std::ffi::CStr, inputs: &[&Program]) -> (Program, cl_int) {
    let (inputs, mut status) = (inputs.iter().map(|input| input.0).collect::<Vec<_>>(), 0);
    let (count, options) = (inputs.len() as u32, options.as_ptr());
    let program = unsafe {
        clLinkProgram(device.context, 0, null(), options, count, inputs.as_ptr(), None, null_mut(), &mut status)
    };
    (Program(program), status)
}

/// `int specialised(void)`, whose result is specialisation constant 3.
const SPECIALISED: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Linkage
    OpMemoryModel Physical64 OpenCL
    OpDecorate %value SpecId 3
    OpDecorate %function LinkageAttributes "specialised" Export
    %int = OpTypeInt 32 0
    %type = OpTypeFunction %int
    %value = OpSpecConstant %int 5
    %function = OpFunction %int None %type
    %entry = OpLabel
    OpReturnValue %value
    OpFunctionEnd
"#;

/// Uses all that a binary stores: options, headers, several units, SPIR-V and its constants. `k` gives 4321.
fn linked_from_parts(device: &Device) -> Program {
    let spirv = device.try_il(&Producer::Assembler.compile(SPECIALISED, "")).unwrap();
    let set: extern "C" fn(cl_program, u32, usize, *mut c_void) -> cl_int =
        extension(device, "clSetProgramSpecializationConstant");
    let specialise = |id, value: &[u8]| set(spirv.0, id, value.len(), void(value));
    assert_eq!((specialise(4, &[0; 4]), specialise(3, &[0; 2])), (opencl_sys::CL_INVALID_SPEC_ID, CL_INVALID_VALUE));
    check(specialise(3, &4000u32.to_le_bytes()));
    let spirv = compiled(device, spirv, c"", " ");
    let helper = compiled(device, device.source("int helper(void) { return TENS; }"), c"-D TENS=20", " ");
    let (library, status) = link(device, c"-create-library", &[&helper, &spirv]);
    check(status);
    let main = "#include \"sub/header.h\"\nkernel void k(global int *p) { *p += HUNDREDS + helper() + specialised(); }";
    let main =
        compiled(device, device.source(main), c"", "#define HUNDREDS 300\nint helper(void); int specialised(void);");
    let (program, status) = link(
        device,
        c"",
        &[&device.try_binary(&main.binary()).unwrap(), &device.try_binary(&library.binary()).unwrap()],
    );
    assert_eq!(status, CL_SUCCESS, "{}", device.build_log(&program));
    program
}

fn run_binary(device: &Device, binary: &[u8]) -> Vec<i32> {
    device.run(&device.try_build(device.try_binary(binary).unwrap(), "").unwrap(), &[1], &[], &[1])
}

#[test]
fn linked_programs_run_and_survive_as_binaries() {
    let device = Device::open();
    let program = linked_from_parts(&device);
    assert_eq!(device.run(&program, &[1], &[], &[1]), [4321]);
    assert_eq!(run_binary(&device, &program.binary()), [4321]);
}

/// Each file is the binary of `linked_from_parts` in one version of the format. None may ever be replaced.
#[test]
fn stored_binaries_still_load() {
    let binary = std::fs::read(test_file("driver/api/format-1.bin")).unwrap();
    assert_eq!(run_binary(&Device::open(), &binary), [4321]);
}

#[test]
fn every_damaged_binary_is_refused() {
    let (device, binary) = (Device::open(), std::fs::read(test_file("driver/api/format-1.bin")).unwrap());
    for place in 1..binary.len() {
        let mut damaged = binary.clone();
        damaged[place] ^= 0x10;
        assert_eq!(device.try_binary(&damaged).err(), Some(CL_INVALID_BINARY));
        assert_eq!(device.try_binary(&binary[..place]).err(), Some(CL_INVALID_BINARY));
    }
}

#[test]
fn a_failed_link_gives_a_program_with_a_log() {
    let device = Device::open();
    let main =
        compiled(&device, device.source("int lost(void); kernel void k(global int *p) { *p = lost(); }"), c"", " ");
    let (program, status) = link(&device, c"", &[&main]);
    assert_eq!(status, CL_LINK_PROGRAM_FAILURE);
    assert!(device.build_log(&program).contains("lost"));
    assert_eq!(program.try_kernel("k").err(), Some(CL_INVALID_PROGRAM_EXECUTABLE));
}

#[test]
fn a_program_is_rebuilt_only_with_no_kernels_and_good_options() {
    let device = Device::open();
    let program = device.build("kernel void k(global int *p) { *p = VALUE; }", "-DVALUE=1");
    let build =
        |options: &std::ffi::CStr| unsafe { clBuildProgram(program.0, 0, null(), options.as_ptr(), None, null_mut()) };
    let kernel = program.kernel("k");
    assert_eq!(build(c"-DVALUE=2"), CL_INVALID_OPERATION);
    drop(kernel);
    assert_eq!(build(c"-nonsense"), CL_INVALID_BUILD_OPTIONS);
    assert_eq!(device.run(&program, &[1], &[], &[0]), [1]);
    check(build(c"-DVALUE=2"));
    assert_eq!(device.run(&program, &[1], &[], &[0]), [2]);
    let options = |size, to, needed| unsafe {
        clGetProgramBuildInfo(program.0, device.id, CL_PROGRAM_BUILD_OPTIONS, size, to, needed)
    };
    assert_eq!(info_text(options), "-DVALUE=2");
}

//! The `CRANECL_*` variables, and what other people's tools see.

use super::*;
use crate::harness::{command, isolated, output, scratch_file};

/// What `clinfo` prints, to both streams.
fn clinfo(variables: &[(&str, &str)]) -> String {
    output(command("sh").args(["-c", "clinfo --raw 2>&1"]).envs(variables.iter().copied()))
}

#[test]
fn clinfo_has_no_failed_query_and_the_driver_is_silent() {
    let printed = clinfo(&[]);
    assert!(printed.contains("CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE"), "{printed}");
    assert!(
        !printed.contains(" error ") && !printed.contains("size mismatch") && !printed.contains("cranecl:"),
        "{printed}"
    );
}

#[test]
fn settings_take_effect_or_are_reported_by_name() {
    let printed = clinfo(&[("CRANECL_THREADS", "5"), ("CRANECL_CODEGEN", "avx1024"), ("CRANECL_LOG", "yes")]);
    assert!(printed.lines().any(|line| line.contains("CL_DEVICE_MAX_COMPUTE_UNITS") && line.ends_with(" 5")));
    assert!(printed.contains("ignoring CRANECL_CODEGEN=\"avx1024\": expected auto, scalar"));
    assert!(printed.contains("ignoring CRANECL_LOG=\"yes\""));
    assert!(clinfo(&[("CRANECL_THREADS", "0")]).contains("ignoring CRANECL_THREADS=\"0\""));
}

#[test]
fn the_log_gives_reasons() {
    let printed = output(command("sh").args(["-c", "CRANECL_LOG=1 clinfo 2>&1"]));
    assert!(printed.contains("cranecl: clCreateContextFromType: CL_DEVICE_NOT_FOUND: the only device is a CPU"));
}

#[test]
fn the_trace_is_json_with_names_escaped() {
    let path = scratch_file("trace.json");
    let module = r#"
        OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %function "a\"b\\c"
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %function = OpFunction %void None %type
        %entry = OpLabel
        OpReturn
        OpFunctionEnd
    "#;
    let body = || {
        let device = Device::open();
        let program = device.build_il(&crate::harness::producers::Producer::Assembler.compile(module, ""));
        device.launch(&program.kernel("a\"b\\c"), &crate::harness::Range::new(&[1], &[]));
    };
    if isolated(&[("CRANECL_TRACE", path.to_str().unwrap())], body).is_some() {
        let script =
            "import json, sys\nfor e in json.loads(open(sys.argv[1]).read() + ']'): print(e.get('cat'), e['name'])";
        let slices = output(command("python3").args(["-c", script]).arg(&path));
        assert!(slices.contains("build program\n") && slices.contains("kernel a\"b\\c\n"), "{slices}");
    }
}

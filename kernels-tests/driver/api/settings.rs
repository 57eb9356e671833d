//! The `CRANECL_*` variables, and what other people's tools see.

use std::fs;

use crate::harness::producers::Producer;
use crate::harness::{Device, Range, command, isolated, output, scratch_file};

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

/// Only SPIR-V can give a kernel any name.
fn launch_kernel_named(name: &str) {
    let quoted = name.replace('\\', "\\\\").replace('"', "\\\"");
    let module = format!(
        "OpCapability Addresses
         OpCapability Kernel
         OpMemoryModel Physical64 OpenCL
         OpEntryPoint Kernel %k \"{quoted}\"
         %void = OpTypeVoid
         %type = OpTypeFunction %void
         %k = OpFunction %void None %type
         %entry = OpLabel
         OpReturn
         OpFunctionEnd"
    );
    let device = Device::open();
    device.launch(&device.build_il(&Producer::Assembler.compile(&module, "")).kernel(name), &Range::new(&[1], &[]));
}

#[test]
fn the_trace_is_json_with_names_escaped() {
    let path = scratch_file("trace.json");
    let body = || launch_kernel_named("a\"b\\c");
    if isolated(&[("CRANECL_TRACE", path.to_str().unwrap())], body).is_some() {
        let script =
            "import json, sys\nfor e in json.loads(open(sys.argv[1]).read() + ']'): print(e.get('cat'), e['name'])";
        let slices = output(command("python3").args(["-c", script]).arg(&path));
        assert!(slices.contains("build program\n") && slices.contains("kernel a\"b\\c\n"), "{slices}");
    }
}

#[test]
fn the_perf_map_is_written_only_when_asked_for_and_holds_a_line_for_each_kernel() {
    let map = |setting: &str| {
        isolated(&[("CRANECL_PERF_MAP", setting)], || {
            let path = format!("/tmp/perf-{}.map", std::process::id());
            _ = fs::remove_file(&path);
            launch_kernel_named("two\nlines");
            print!("{}", fs::read_to_string(&path).unwrap_or("no file".into()));
            _ = fs::remove_file(&path);
        })
    };
    let (Some(off), Some(on)) = (map("0"), map("1")) else { return };
    assert_eq!(off, "no file");
    let [start, size, name] = on.split(' ').collect::<Vec<_>>()[..] else { panic!("{on}") };
    assert!([start, size].iter().all(|number| u64::from_str_radix(number, 16).is_ok_and(|number| number > 0)));
    assert_eq!(name, "two\\nlines\n");
}

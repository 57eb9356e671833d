//! Linux's profiler, on a program that spends its time in one kernel.

use crate::harness::{Device, command, output, scratch_file};

const SOURCE: &str = "kernel void k(global uint *p) {
    uint x = p[get_global_id(0)];
    for (int i = 0; i < 100000000; i++) x = x * x + 1;
    p[get_global_id(0)] = x;
}";

#[test]
#[ignore = "needs perf, and the right to use it: kernels-tests/run --clients"]
fn perf_shows_a_kernel_by_name() {
    if std::env::var_os("CRANECL_PERF_MAP").is_some() {
        let device = Device::open();
        device.run(&device.build(SOURCE, ""), &[1], &[], &[1u32]);
        return;
    }
    let (samples, test) = (scratch_file("perf.data"), std::thread::current().name().unwrap().to_owned());
    let mut record = command("perf");
    record.args(["record", "--event=cpu-clock:u", "--no-buildid-cache", "--output"]).arg(&samples);
    record.arg(std::env::current_exe().unwrap()).args([&test, "--exact", "--ignored"]);
    output(record.env("CRANECL_PERF_MAP", "1"));
    let report = output(command("perf").args(["report", "--stdio", "--sort=symbol", "--input"]).arg(&samples));
    assert!(report.lines().any(|line| line.split_whitespace().skip(1).take(2).eq(["[.]", "k"])), "{report}");
}

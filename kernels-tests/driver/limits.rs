//! The limits that only linking or optimisation reaches. Each refusal names its limit.

use cl_sys::CL_OUT_OF_RESOURCES;

use crate::harness::{Device, Range};

/// The build log, once the build, the kernel `k` or its launch has been refused.
fn refusal(source: &str) -> String {
    let device = Device::open();
    let program = match device.try_build(device.source(source), "-cl-std=CL2.0") {
        Ok(program) => program,
        Err(log) => return log,
    };
    if let Ok(kernel) = program.try_kernel("k") {
        let buffer = device.buffer(&[0; 64]);
        assert_ne!(device.try_enqueue(kernel.buffer(0, &buffer), &Range::new(&[64], &[64])), 0);
    }
    device.build_log(&program)
}

/// Functions of which each has this body, where `f` is the one before.
fn chain(length: usize, body: &str) -> String {
    let function = |n: usize| format!("int f{}(int v) {{ return {}; }}\n", n + 1, body.replace('f', &format!("f{n}")));
    let functions: String = (0..length).map(function).collect();
    format!("int f0(int v) {{ return v; }}\n{functions}kernel void k(global int *p) {{ *p = f{length}(*p); }}")
}

#[test]
fn calls_that_nest_too_deeply() {
    assert!(refusal(&chain(1100, "f(v)")).contains("nested more than 1000 deep"));
}

#[test]
fn calls_that_double_at_each_level() {
    assert!(refusal(&chain(60, "f(f(v))")).contains("over 2000000 instructions"));
}

#[test]
fn loops_that_nest_too_deeply() {
    let loops = "for (int i = 0; i < p[1]; i++) ".repeat(257);
    assert!(refusal(&format!("kernel void k(global int *p) {{ {loops} ++*p; }}")).contains("more than 256 deep"));
    assert!(refusal(&chain(200, "({ while (v & 1) while (v & 2) v = f(v); v; })")).contains("more than 256 deep"));
}

/// Each variable is live round all the loops within its own, which would take minutes to put in SSA form.
#[test]
fn gotos_that_nest_too_deeply() {
    let labels: String = (0..4000).map(|n| format!("int a{n} = 0; l{n}: a{n} += p[1];")).collect();
    let jumps: String = (0..4000).rev().map(|n| format!("if (p[a{n}]) goto l{n};")).collect();
    assert!(refusal(&format!("kernel void k(global int *p) {{ {labels} {jumps} }}")).contains("more than 256 deep"));
}

#[test]
fn too_much_private_memory() {
    let source = "kernel void k(global int *p) { int a[1 << 29]; a[p[1]] = 1; *p = a[*p]; }";
    assert!(refusal(source).contains("over 1073741824 bytes of private memory"));
}

#[test]
fn too_much_local_memory() {
    let device = Device::open();
    let source = "kernel void k(global int *p) { local char a[SIZE]; a[p[1]] = 7; *p = a[*p]; }";
    let statuses = ["-DSIZE=1048576", "-DSIZE=1048577", "-DSIZE=1L<<39"].map(|size| {
        let (kernel, buffer) = (device.build(source, size).kernel("k"), device.buffer(&[0; 2]));
        device.try_launch(kernel.buffer(0, &buffer), &Range::new(&[1], &[1]))
    });
    assert_eq!(statuses, [0, CL_OUT_OF_RESOURCES, CL_OUT_OF_RESOURCES]);
}

#[test]
fn too_much_in_program_scope_variables() {
    let source = "global char a[5L << 30]; kernel void k(global int *p) { *p = a[*p]; }";
    assert!(refusal(source).contains("over 4294967296 bytes"));
}

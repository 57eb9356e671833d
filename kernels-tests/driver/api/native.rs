//! C and C++ programs in `kernels-tests/native/`, and the library as the dynamic linker sees it.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::eventually;
use crate::harness::producers::Producer;
use crate::harness::{command, generators, isolated, library, output, scratch_file, test_file};

#[test]
fn the_cpp_api_works_through_the_loader_linked_directly_and_in_the_loaders_place() {
    let (folder, driver) = (scratch_file("lifetimes"), library());
    std::fs::create_dir_all(folder.join("stand-in")).unwrap();
    let [object, loaded, direct, spirv] =
        ["lifetimes.o", "loaded", "direct", "kernels.spv"].map(|name| folder.join(name));
    let source = test_file("native/lifetimes.cl");
    std::fs::write(&spirv, Producer::Translator("-O2").compile(&std::fs::read_to_string(&source).unwrap(), ""))
        .unwrap();
    std::fs::copy(&driver, folder.join("stand-in/libOpenCL.so.1")).unwrap();
    output(command("c++").args(["-std=c++17", "-c", "-o"]).arg(&object).arg(test_file("native/lifetimes.cpp")));
    output(command("c++").arg(&object).args(["-pthread", "-lOpenCL", "-o"]).arg(&loaded));
    output(command("c++").arg(&object).arg(&driver).args(["-pthread", "-o"]).arg(&direct));

    let run = |program: &Path, kernels: &Path, variables: &[(&str, &Path)]| {
        let mut shell = command("sh");
        shell.args(["-c", r#""$0" "$1" 2>&1"#]).args([program, kernels]).envs(variables.iter().copied());
        // A missing symbol version would add a warning, and a missing feature a note.
        assert_eq!(output(shell.env("CRANECL_THREADS", "2")), "CraneCL\nok\n");
    };
    let no_loader = ("OCL_ICD_VENDORS", Path::new("/nonexistent"));
    run(&loaded, &source, &[]);
    run(&loaded, &spirv, &[]);
    run(&direct, &spirv, &[no_loader]);
    if cfg!(symbol_versions) {
        run(&loaded, &source, &[no_loader, ("LD_LIBRARY_PATH", &folder.join("stand-in"))]);
    }
}

/// The faults that users of CPU drivers report most: barriers, events, the host's state, forks and limits.
#[test]
fn stress_cases_pass_under_every_generator() {
    for generator in generators() {
        output(command(test_file("native/stress/run")).env("CRANECL_CODEGEN", generator));
    }
}

#[test]
fn julia_finds_its_names_without_a_loader() {
    const NAMES: &str = "GetPlatformIDs GetPlatformInfo GetDeviceIDs GetDeviceInfo CreateContext CreateCommandQueue \
        CreateProgramWithIL BuildProgram GetProgramInfo GetProgramBuildInfo CreateKernel GetKernelWorkGroupInfo \
        SetKernelArg SetKernelArgSVMPointer EnqueueNDRangeKernel WaitForEvents GetEventInfo Finish ReleaseContext \
        ReleaseCommandQueue ReleaseProgram ReleaseKernel ReleaseEvent";
    let driver = unsafe { libloading::Library::new(library()) }.unwrap();
    for name in NAMES.split_whitespace() {
        unsafe { driver.get::<extern "C" fn()>(format!("POcl{name}").as_bytes()) }.unwrap();
    }
    let (mut platform, mut count) = (0, 0);
    let list = unsafe { driver.get::<extern "C" fn(u32, &mut usize, &mut u32) -> i32>(b"POclGetPlatformIDs") }.unwrap();
    assert_eq!((list(1, &mut platform, &mut count), count), (0, 1));
    assert_eq!(platform, crate::harness::platforms()[0] as usize, "a test uses the crate, which hides the loader");
}

#[test]
fn the_library_needs_only_the_c_library() {
    let headers = output(command("objdump").arg("-p").arg(library()));
    let needed: Vec<_> = headers.lines().filter_map(|line| line.trim().strip_prefix("NEEDED")).map(str::trim).collect();
    let is_allowed =
        |name: &&str| ["libc.so", "libm.so", "libgcc_s.so", "ld-linux"].iter().any(|start| name.starts_with(start));
    assert!(!needed.is_empty() && needed.iter().all(is_allowed), "{needed:?}");
}

#[test]
fn the_library_can_be_closed_with_work_in_flight() {
    static IS_CLOSED: AtomicBool = AtomicBool::new(false);
    static HAS_RUN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn outlast_the_library(_: usize) {
        eventually(|| IS_CLOSED.load(SeqCst));
        HAS_RUN.fetch_add(1, SeqCst);
    }
    // The child never calls the loader, so this is the only reference to the library.
    isolated(&[], || {
        let driver = unsafe { libloading::Library::new(library()) }.unwrap();
        // Every argument is a word, and a C function ignores those that it does not take.
        let call = |name: &str, [a, b, c, d]: [usize; 4]| {
            type Entry = extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize) -> usize;
            unsafe { driver.get::<Entry>(name.as_bytes()) }.unwrap()(a, b, c, d, 0, 0, 0, 0, 0, 0)
        };
        let (context, mut device) = (call("clCreateContextFromType", [0, 1, 0, 0]), 0usize);
        call("clGetContextInfo", [context, cl_sys::CL_CONTEXT_DEVICES as usize, 8, &raw mut device as usize]);
        let queue = call("clCreateCommandQueue", [context, device, 0, 0]);
        for _ in 0..2 {
            assert_eq!(
                call("clEnqueueNativeKernel", [queue, outlast_the_library as *const () as usize, 0, 0]) as i32,
                0
            );
        }
        driver.close().unwrap();
        IS_CLOSED.store(true, SeqCst);
        eventually(|| HAS_RUN.load(SeqCst) == 2);
    });
}

//! The self-checking programs of `kernels-tests/clients/sycl/` and the SYCL example, under DPC++.

use std::path::{Path, PathBuf};

use crate::harness::{command, generators, library, output, scratch_file, test_file};

const OPTIMISED: &str = "-O2 -fp-model=precise";
const DEBUG: &str = "-O0 -g";

/// Where `kernels-tests/run --clients` installs DPC++ and oneDPL.
fn installed(name: &str) -> PathBuf {
    scratch_file("../clients").join(name)
}

/// DPC++ takes far longer than the programs run, so a program is built again only when a source is newer.
fn build(source: &str, flags: &str) -> PathBuf {
    let sources = [source, "clients/sycl/check.hpp"].map(test_file);
    let program =
        scratch_file(&format!("sycl-{}{}", sources[0].file_stem().unwrap().display(), flags.replace(' ', "")));
    let age = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if sources.iter().any(|source| age(source) > age(&program)) {
        let mut icpx = command("micromamba");
        icpx.args(["run", "-p"]).arg(installed("dpcpp")).args(["icpx", "-fsycl"]).args(flags.split(' '));
        output(icpx.arg("-isystem").arg(installed("onedpl/include")).arg(&sources[0]).arg("-o").arg(&program));
    }
    program
}

fn passes(name: &str, flags: &str, cases: usize) {
    let program = build(&format!("clients/sycl/{name}.cpp"), flags);
    for generator in generators() {
        let mut run = command(&program);
        run.env("LD_LIBRARY_PATH", installed("dpcpp/lib")).env("CRANECL_CODEGEN", generator);
        run.env("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl").env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu");
        let printed = output(&mut run);
        assert!(printed.starts_with("CraneCL\n") && printed.ends_with("\nok\n"), "{generator}: {printed}");
        assert_eq!(printed.matches("\npass ").count(), cases, "{generator}: {printed}");
    }
}

#[test]
#[ignore = "needs DPC++: kernels-tests/run --clients"]
fn the_example_runs_with_only_what_the_command_sets() {
    let mut run = command(env!("CARGO_BIN_EXE_cranecl"));
    run.args(["run", "--library"]).arg(library()).arg(build("../examples/dot_sycl.cpp", OPTIMISED));
    run.env("LD_LIBRARY_PATH", installed("dpcpp/lib")).env("XDG_CACHE_HOME", scratch_file("cache"));
    assert_eq!(output(run.env_remove("OCL_ICD_VENDORS")), "CraneCL: the product is 1000001000000\n");
}

macro_rules! programs {
    ($($test:ident: $name:literal, $flags:expr, $cases:literal;)*) => {$(
        #[test]
        #[ignore = "needs DPC++: kernels-tests/run --clients"]
        fn $test() {
            passes($name, $flags, $cases);
        }
    )*};
}

programs! {
    reductions: "reductions", OPTIMISED, 7;
    memory: "memory", &format!("{OPTIMISED} -DWITH_DEVICE_GLOBAL"), 13;
    groups: "groups", OPTIMISED, 16;
    onedpl: "onedpl", OPTIMISED, 11;
    memory_unoptimised: "memory", DEBUG, 12;
    groups_unoptimised: "groups", DEBUG, 16;
}

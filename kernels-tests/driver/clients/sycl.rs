//! The self-checking programs of `kernels-tests/clients/sycl/`, under DPC++.

use std::path::{Path, PathBuf};

use crate::harness::{command, generators, output, scratch_file, test_file};

const OPTIMISED: &str = "-O2 -fp-model=precise";
const DEBUG: &str = "-O0 -g";

/// Where `kernels-tests/run --clients` installs DPC++ and oneDPL.
fn installed(name: &str) -> PathBuf {
    scratch_file("../clients").join(name)
}

/// DPC++ takes far longer than the programs run, so a program is built again only when a source is newer.
fn build(name: &str, flags: &str) -> PathBuf {
    let program = scratch_file(&format!("sycl-{name}{}", flags.replace(' ', "")));
    let sources = [&format!("{name}.cpp"), "check.hpp"].map(|file| test_file("clients/sycl").join(file));
    let age = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if sources.iter().any(|source| age(source) > age(&program)) {
        let mut icpx = command("micromamba");
        icpx.args(["run", "-p"]).arg(installed("dpcpp")).args(["icpx", "-fsycl"]).args(flags.split(' '));
        output(icpx.arg("-isystem").arg(installed("onedpl/include")).arg(&sources[0]).arg("-o").arg(&program));
    }
    program
}

fn passes(name: &str, flags: &str, cases: usize) {
    let program = build(name, flags);
    for generator in generators() {
        let mut run = command(&program);
        run.env("LD_LIBRARY_PATH", installed("dpcpp/lib")).env("CRANECL_CODEGEN", generator);
        run.env("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl").env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu");
        let printed = output(&mut run);
        assert!(printed.starts_with("CraneCL\n") && printed.ends_with("\nok\n"), "{generator}: {printed}");
        assert_eq!(printed.matches("\npass ").count(), cases, "{generator}: {printed}");
    }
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

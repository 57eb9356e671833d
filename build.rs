//! Linker settings that let the library stand in for `libOpenCL.so.1`.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=icd/versions.map");
    println!("cargo::rustc-check-cfg=cfg(symbol_versions)");
    // Otherwise the dispatch table would point at the loader's functions of the same names.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    // Our threads may still be running when the application calls `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // GNU ld refuses a version script beside rustc's own. Without versions the library still loads.
    if links_with_lld() {
        let script = Path::new(&variable("CARGO_MANIFEST_DIR")).join("icd/versions.map");
        // Programs that link the crate in need it too, since optimised code refers to the versioned names.
        println!("cargo::rustc-link-arg=-Wl,--version-script={}", script.display());
        println!("cargo::rustc-cfg=symbol_versions");
    }
}

/// Rust uses its own lld by default on one target, if the toolchain includes it.
fn links_with_lld() -> bool {
    let target = variable("TARGET");
    let output = Command::new(variable("RUSTC")).args(["--print", "sysroot"]).output().expect("rustc runs");
    let sysroot = String::from_utf8_lossy(&output.stdout);
    target == "x86_64-unknown-linux-gnu"
        && Path::new(sysroot.trim()).join("lib/rustlib").join(target).join("bin/gcc-ld/ld.lld").exists()
}

fn variable(name: &str) -> String {
    env::var(name).expect("Cargo sets this for build scripts")
}

//! The `cranecl` command, and the examples that it runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::producers::Producer;
use crate::harness::{Device, command, library, output, scratch_file, test_file, try_pipe};

const COMMAND: &str = env!("CARGO_BIN_EXE_cranecl");

/// An empty folder of the calling test's own, with a space in its name.
fn folder() -> PathBuf {
    let folder = scratch_file(&std::thread::current().name().unwrap().replace("::", " "));
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn in_folder(program: impl AsRef<Path>, folder: &Path, words: &str) -> Command {
    let mut command = command(program.as_ref());
    command.current_dir(folder).args(words.split_whitespace()).env("XDG_CACHE_HOME", scratch_file("cache"));
    command.env_remove("OCL_ICD_VENDORS");
    command
}

fn cranecl(folder: &Path, words: &str) -> Command {
    in_folder(COMMAND, folder, words)
}

/// `cargo test` does not put the library beside the command.
fn with_library(folder: &Path, words: &str) -> Command {
    let mut command = cranecl(folder, words);
    command.arg("--library").arg(library());
    command
}

#[track_caller]
fn assert_fails(command: &mut Command, words: &str) {
    let printed = try_pipe(command, &[]).expect_err("it succeeded");
    assert!(printed.contains(words) && !printed.contains("panicked"), "{printed}");
}

fn contents(folder: &Path) -> Vec<String> {
    let mut paths: Vec<_> = output(&mut in_folder("find", folder, ". -mindepth 1")).lines().map(String::from).collect();
    paths.sort();
    paths
}

fn example(name: &str) -> PathBuf {
    test_file("../examples").join(name)
}

#[test]
fn the_examples_in_c_and_cpp_run() {
    let folder = folder();
    for (compiler, file, sum) in [("cc", "saxpy.c", 1000000), ("c++", "reduce.cpp", 4096 * 4097 / 2)] {
        output(in_folder(compiler, &folder, "-Wall -Werror -o example").arg(example(file)).arg("-lOpenCL"));
        for words in ["run", "run --check"] {
            let printed = output(with_library(&folder, words).args(["--", "./example"]));
            assert_eq!(printed, format!("CraneCL: the sum is {sum}\n"));
        }
    }
}

#[test]
fn help_covers_each_subcommand_and_each_setting() {
    let folder = folder();
    let help = output(&mut cranecl(&folder, "--help"));
    for (name, option) in [
        ("install", "--prefix"),
        ("uninstall", "--prefix"),
        ("run", "--check"),
        ("doctor", "--library"),
        ("build", "--report"),
    ] {
        assert!(help.contains(&format!("\n  {name} ")), "{help}");
        assert!(output(cranecl(&folder, name).arg("--help")).contains(option), "{name}");
    }
    let quoted = include_str!("../../src/settings.rs").split('"');
    let variables: Vec<_> = quoted.filter(|text| text.starts_with("CRANECL_")).collect();
    assert!(!variables.is_empty());
    for variable in variables {
        assert!(help.contains(&format!("{variable}=")), "no {variable} in\n{help}");
    }
}

#[test]
fn run_sets_the_variables_and_passes_the_status_on() {
    let folder = folder();
    let script = "echo $SYCL_DEVICE_ALLOWLIST $ONEAPI_DEVICE_SELECTOR $CRANECL_CHECK $OCL_ICD_FILENAMES.; exit 7";
    let mut run = with_library(&folder, "run --check");
    let ran = run.args(["sh", "-c", script]).env("OCL_ICD_FILENAMES", "other.so").output().unwrap();
    assert_eq!((ran.status.code(), &ran.stdout[..]), (Some(7), &b"BackendName:opencl opencl:cpu 1 .\n"[..]));
    assert_fails(with_library(&folder, "run").arg("./absent"), "cannot run ./absent");
    let listed = output(with_library(&folder, "run").args(["clinfo", "-l"]).env("XDG_CACHE_HOME", "/dev/null"));
    assert!(listed.contains("CraneCL"), "{listed}");
}

#[test]
fn a_prefix_serves_the_loader_and_the_linker_and_is_left_as_it_was() {
    let folder = folder();
    let prefix = folder.join("prefix");
    fs::create_dir_all(prefix.join("lib/others")).unwrap();
    let before = contents(&prefix);
    for _ in ["install", "upgrade"] {
        output(&mut with_library(&folder, "install --prefix prefix"));
    }
    let vendors = prefix.join("etc/OpenCL/vendors");
    let doctor = output(in_folder("prefix/bin/cranecl", &folder, "doctor").env("OCL_ICD_VENDORS", vendors));
    assert!(doctor.contains("prefix/lib/libcranecl.so") && doctor.contains("lists CraneCL"), "{doctor}");

    let flags =
        output(in_folder("pkg-config", &folder, "--libs cranecl").env("PKG_CONFIG_PATH", "prefix/lib/pkgconfig"));
    output(in_folder("cc", &folder, "-o direct").arg(example("saxpy.c")).args(shlex::split(&flags).unwrap()));
    assert_eq!(
        output(in_folder("./direct", &folder, "").env_remove("LD_LIBRARY_PATH")),
        "CraneCL: the sum is 1000000\n"
    );

    output(&mut in_folder("prefix/bin/cranecl", &folder, "uninstall --prefix prefix"));
    assert_eq!(contents(&prefix), before);
    assert_fails(&mut cranecl(&folder, "uninstall --prefix prefix"), "has put nothing");
}

#[test]
fn the_system_registration_is_in_etc() {
    let folder = folder();
    output(&mut with_library(&folder, "install --destdir ."));
    let icd = fs::read_to_string(folder.join("etc/OpenCL/vendors/cranecl.icd")).unwrap();
    assert_eq!(icd, "/usr/local/lib/libcranecl.so\n");
    fs::write(folder.join("etc/OpenCL/vendors/later.icd"), "").unwrap();
    output(&mut cranecl(&folder, "uninstall --destdir ."));
    assert_eq!(contents(&folder), ["./etc", "./etc/OpenCL", "./etc/OpenCL/vendors", "./etc/OpenCL/vendors/later.icd"]);
}

#[test]
fn an_installation_that_fails_changes_nothing() {
    let folder = folder();
    fs::write(folder.join("etc"), "not a folder").unwrap();
    assert_fails(&mut with_library(&folder, "install --prefix ."), "cannot write");
    assert_eq!(contents(&folder), ["./etc"]);

    fs::create_dir(folder.join("lib")).unwrap();
    fs::write(folder.join("lib/libcranecl.so"), "a package's").unwrap();
    assert_fails(&mut with_library(&folder, "install --prefix ."), "is there already");
    assert_fails(&mut cranecl(&folder, "install --prefix other --library etc"), "is not a library");
    assert_eq!(contents(&folder), ["./etc", "./lib", "./lib/libcranecl.so"]);
}

#[test]
fn the_command_alone_says_how_to_get_the_library() {
    let folder = folder();
    output(in_folder("install", &folder, "-D").args([COMMAND, "bin/cranecl"]));
    for words in ["install --prefix .", "run true", "doctor"] {
        assert_fails(&mut in_folder("bin/cranecl", &folder, words), "cargo build --release");
    }
}

#[test]
fn doctor_says_why_the_driver_is_not_seen() {
    let folder = folder();
    let doctor = || {
        let mut doctor = with_library(&folder, "doctor");
        doctor.env("OCL_ICD_VENDORS", &folder).env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
        doctor
    };
    assert_fails(&mut doctor(), "hides the driver");
    fs::write(folder.join("cranecl.icd"), "/moved/libcranecl.so\n").unwrap();
    assert_fails(&mut doctor(), "names \"/moved/libcranecl.so\": it does not load");
    fs::write(folder.join("cranecl.icd"), format!("{}\n", library().display())).unwrap();
    assert!(output(&mut doctor()).contains("lists CraneCL"));

    let mock = "#!/bin/sh\n[ \"$ONEAPI_DEVICE_SELECTOR\" = opencl:cpu ] && echo '[opencl:cpu] CraneCL'\n";
    try_pipe(&mut in_folder("install", &folder, "/dev/stdin sycl-ls"), mock.as_bytes()).unwrap();
    assert_fails(doctor().env("ONEAPI_DEVICE_SELECTOR", "cuda:*"), "hidden by ONEAPI_DEVICE_SELECTOR=cuda:*");
    assert!(output(doctor().env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu")).contains("sycl-ls lists the driver"));
}

const KERNELS: &str = "\u{feff}#include \"scale.h\"\r
kernel void k(global int *p) { p[get_global_id(0)] *= SCALE; }\r
kernel void mixed(global float *out, global const float *in, global const int *index, int pitch) {\r
    int i = get_global_id(0);\r
    float a = in[index[i]];\r
    float b = in[i * pitch];\r
    out[i] = sqrt(sqrt(a * in[0]) + sqrt(b)) / a / b;\r
}\r
kernel void waits(global int *flags) {\r
    while (atomic_or(&flags[get_global_id(0) / 2], 0) == 0) {}\r
}\r
kernel void counts(global int *p, global int *last, global const float *x) {\r
    float y = x[get_global_id(0)];\r
    int before = atomic_inc(last);\r
    atomic_xchg(&p[(int)(sqrt(sqrt(y) / y + 1) / sqrt(y + 2))], before);\r
}\r
";

fn folder_with_kernels() -> PathBuf {
    let folder = folder();
    fs::create_dir(folder.join("src")).unwrap();
    fs::write(folder.join("src/k.cl"), KERNELS).unwrap();
    fs::write(folder.join("src/scale.h"), "#ifndef SCALE\n#define SCALE 3\n#endif\n").unwrap();
    folder
}

#[test]
fn build_reports_each_line() {
    let folder = folder_with_kernels();
    let report = |words: &str| output(cranecl(&folder, words).env("CRANECL_CODEGEN", "cranelift"));
    let printed = report("build --report src/k.cl");
    for line in [
        "kernel 'mixed': 1048576 work-items",
        "  src/k.cl:5-7: vectorised, ",
        "    src/k.cl:5: load: a gather, since the step between neighbouring work-items is not a constant",
        "    src/k.cl:5: load: contiguous",
        "    src/k.cl:7: load: one address for all the lanes",
        "    src/k.cl:7: store: contiguous",
        "  src/k.cl:10: one work-item at a time, since a loop may be waiting for another work-item",
        "    src/k.cl:14: atomic: one for all the lanes",
        "    src/k.cl:15: atomic: lane by lane",
    ] {
        assert!(printed.lines().any(|found| found.starts_with(line)), "no `{line}` in\n{printed}");
    }
    let printed = report("build --report src/k.cl --kernel mixed --arg pitch=5");
    assert!(
        printed.contains("k.cl:6: load: lane by lane, since neighbouring work-items are 20 bytes apart"),
        "{printed}"
    );
}

#[test]
fn build_emits_each_stage() {
    let folder = folder_with_kernels();
    assert_eq!(output(&mut cranecl(&folder, "build src/k.cl")), "");
    let emit =
        |stage: &str| output(cranecl(&folder, "build src/k.cl -k k --emit").arg(stage).env_remove("CRANECL_CODEGEN"));
    assert!(emit("item-ir").lines().any(|line| line.contains(": i32 = load") && line.ends_with("; src/k.cl:2")));
    assert!(emit("ir").lines().any(|line| line.contains(": i32x") && line.contains("load")));
    assert!(emit("asm").starts_with("k:\n") && emit("asm").contains("\tret"));
}

#[test]
fn a_binary_from_build_runs() {
    let (folder, device) = (folder_with_kernels(), Device::open());
    let source = "kernel void k(global int *p) { p[get_global_id(0)] *= 5; }";
    fs::write(folder.join("k.spv"), Producer::Translator("-O2").compile(source, "")).unwrap();
    for words in
        ["build src/k.cl --emit binary -o k.bin -- -cl-std=CL3.0 -DSCALE=5", "build k.spv --emit binary -o k.bin"]
    {
        output(&mut cranecl(&folder, words));
        let program =
            device.try_build(device.try_binary(&fs::read(folder.join("k.bin")).unwrap()).unwrap(), "").unwrap();
        assert_eq!(device.run(&program, &[3], &[], &[1, 2, 3]), [5, 10, 15]);
    }
}

#[test]
fn build_explains_what_it_refuses() {
    let folder = folder_with_kernels();
    fs::write(folder.join("wrong.cl"), "kernel void k(global int *p) {\n    p[0] = missing;\n}\n").unwrap();
    fs::write(folder.join("short.spv"), spirv::MAGIC_NUMBER.to_le_bytes()).unwrap();
    for (words, reason) in [
        ("wrong.cl --emit binary -o out", "wrong.cl:2:12"),
        ("short.spv", "invalid SPIR-V"),
        ("absent.cl", "cannot read absent.cl"),
        ("src/k.cl -- -nonsense", "unknown option '-nonsense'"),
        ("src/k.cl --kernel other", "no kernel 'other'"),
        ("src/k.cl --arg out=1", "no kernel takes an integer"),
        ("src/k.cl --local 4096,4", "at most 8192"),
        ("src/k.cl --global 0", "--global"),
        ("src/k.cl --global 4000000000,4000000000,4000000000", "overflows"),
        ("src/k.cl --emit binary", "--output"),
    ] {
        assert_fails(&mut cranecl(&folder, &format!("build {words}")), reason);
    }
    assert!(!folder.join("out").exists());
}

//! Compares checked execution with Debian's `oclgrind`: what each finds, and the processor time that it takes.
//!
//! ```sh
//! cargo bench --bench checking
//! ```

#[path = "../kernels-tests/faults/mod.rs"]
mod faults;
#[path = "../kernels-tests/harness/mod.rs"]
mod harness;

use std::process::{Command, Output};

use cl_sys::{CL_MEM_COPY_HOST_PTR, clCreateBuffer};
use harness::case::Case;
use harness::{Buffer, Device, create};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
const TIMED: &str = include_str!("checking.cl");

#[derive(Clone, Copy)]
enum Checker {
    CraneCl,
    /// With the options that find races, and values that were never initialised.
    Oclgrind,
    /// As it comes, which is quicker.
    PlainOclgrind,
}

fn in_child(checker: Checker, seconds: &str, args: &[&str]) -> Output {
    let mut child = Command::new("timeout");
    child.arg(seconds).arg(std::env::current_exe().unwrap()).args(args);
    match checker {
        Checker::CraneCl => child.env("CRANECL_CHECK", "1"),
        Checker::PlainOclgrind => child.env("TESTED_DRIVER", OCLGRIND),
        Checker::Oclgrind => {
            child.envs([("TESTED_DRIVER", OCLGRIND), ("OCLGRIND_DATA_RACES", "1"), ("OCLGRIND_UNINITIALIZED", "1")])
        }
    };
    child.output().unwrap()
}

fn processor_milliseconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

/// Prints the time of a first launch, which includes our compiling it.
fn time(name: &str) {
    let (device, case) = (Device::open(), Case::parse(TIMED).unwrap());
    let launch = case.launches.iter().find(|launch| launch.kernel == name).unwrap();
    let bound = launch.bind(&device, device.build(TIMED, "").kernel(name));
    let start = processor_milliseconds();
    device.launch(&bound.kernel, &launch.range);
    print!("{}", processor_milliseconds() - start);
}

/// Oclgrind misses more in optimised code, and checks a sub-buffer only against its parent, so it gets neither.
fn find(name: &str) {
    let (device, contents) = (Device::open(), Vec::from_iter(0..faults::LENGTH as i32));
    faults::launch(&device, &device.build(faults::SOURCE, "-cl-opt-disable").kernel(name), |_, flags| {
        let (flags, from) = (flags | CL_MEM_COPY_HOST_PTR, contents.as_ptr().cast_mut().cast());
        // SAFETY: the contents are only read, during the call.
        Buffer(create(|status| unsafe { clCreateBuffer(device.context, flags, 4 * contents.len(), from, status) }))
    });
}

fn compare_findings() {
    println!("{:<34}{:>8}{:>12}{:>12}", "kernel", "is", "CraneCL", "Oclgrind");
    let mut found = [0; 2];
    for example in faults::examples() {
        print!("{:<34}{:>8}", example.kernel, if example.fault.is_some() { "faulty" } else { "right" });
        for (checker, found) in [Checker::CraneCl, Checker::Oclgrind].into_iter().zip(&mut found) {
            let output = in_child(checker, "10", &["--find", example.kernel]);
            let log = String::from_utf8_lossy(&output.stderr).to_lowercase();
            let reports = log.contains("work-item") || log.contains("entity:") || log.contains("divergence");
            *found += usize::from(reports && example.fault.is_some());
            let word = match (reports, output.status.success()) {
                (true, true) => "reports",
                (true, false) => "reports*",
                (false, true) => "silent",
                (false, false) => "silent*",
            };
            print!("{word:>12}");
        }
        println!();
    }
    let faulty = faults::examples().iter().filter(|example| example.fault.is_some()).count();
    println!("{:<34}{faulty:>8}{:>12}{:>12}\n* and then crashes or hangs", "faults found", found[0], found[1]);
}

fn compare_times() {
    println!("\n{:<16}{:>10}{:>20}{:>20}", "processor ms", "CraneCL", "Oclgrind", "plain Oclgrind");
    for launch in Case::parse(TIMED).unwrap().launches {
        let [ours, full, plain] = [Checker::CraneCl, Checker::Oclgrind, Checker::PlainOclgrind].map(|checker| {
            let output = in_child(checker, "600", &["--time", &launch.kernel]);
            String::from_utf8_lossy(&output.stdout).parse().unwrap_or(f64::NAN)
        });
        println!(
            "{:<16}{ours:>10.1}{full:>13.0}{:>6.0}x{plain:>13.0}{:>6.0}x",
            launch.kernel,
            full / ours,
            plain / ours
        );
    }
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match &args[..] {
        [flag, kernel] if flag == "--time" => time(kernel),
        [flag, kernel] if flag == "--find" => find(kernel),
        _ => {
            assert!(std::path::Path::new(OCLGRIND).exists(), "install Debian's package oclgrind first");
            compare_findings();
            compare_times();
        }
    }
}

//! The `cranecl` command. Each subcommand has a file.

mod build;
mod doctor;
mod install;
mod library;
mod report;
mod run;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Installs, runs and inspects CraneCL, an OpenCL driver for CPUs.
#[derive(Parser)]
#[command(name = "cranecl", version, after_help = SETTINGS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const SETTINGS: &str = "The driver reads these variables:
  CRANECL_CHECK=1       Check kernels' accesses and barriers as they run
  CRANECL_CHECK_UNINITIALISED=0
                        Let checked kernels read local memory that nothing has written
  CRANECL_LOG=1         Print the reason behind each error code
  CRANECL_TRACE=FILE    Write builds and commands as a trace for Perfetto
  CRANECL_PERF_MAP=1    Let perf show kernels by name
  CRANECL_THREADS=N     Run on N threads
  CRANECL_CODEGEN=NAME  Choose the code generator";

#[derive(Subcommand)]
enum Command {
    /// Install the driver, and register it with the OpenCL loader
    Install(install::Install),
    /// Remove what `install` wrote
    Uninstall(install::Destination),
    /// Run a program on this driver alone, installed or not
    Run(run::Run),
    /// Say whether the OpenCL loader and SYCL can see the driver, and why not
    Doctor(library::Library),
    /// Compile OpenCL C or SPIR-V, and show the diagnostics, the code or how it was vectorised
    Build(build::Build),
}

fn main() -> ExitCode {
    let out = &mut std::io::stdout().lock();
    let outcome = match Arguments::parse().command {
        Command::Install(install) => install.run(out),
        Command::Uninstall(destination) => destination.uninstall(out),
        Command::Run(run) => run.run(),
        Command::Doctor(library) => doctor::run(&library, out),
        Command::Build(build) => build.run(out),
    };
    match outcome.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen enough.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("cranecl: {error:#}");
            ExitCode::FAILURE
        }
    }
}

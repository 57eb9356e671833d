//! Runs each file of `kernels-tests/cases/` under every code generator, by every route to the driver.
//!
//! A trial is named `file/route/generator`. Arguments select the trials whose names hold all of them.
//! Each trial is a process, so that a crash or a hang is reported as that trial's.

mod harness;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use harness::Device;
use harness::case::Case;
use harness::producers::Producer;
use rayon::prelude::*;

/// Stands in the place of a generator. The checks must find nothing.
const CHECKED: &str = "checked";
const ONE_TRIAL: &str = "--one-trial";
/// How much of a line of a failure is shown, unless the trial is the only one selected.
const SHOWN: usize = 300;

/// `None` gives the source text to the driver.
type Route = Option<Producer>;

fn routes(path: &Path) -> Vec<Route> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("cl") => [None].into_iter().chain(Producer::COMPILERS.map(Some)).collect(),
        Some("spvasm") => vec![Some(Producer::Assembler)],
        _ => Vec::new(),
    }
}

fn route_name(route: Route) -> String {
    route.map_or("source".into(), Producer::name)
}

fn read(path: &Path) -> (String, Case) {
    let text = std::fs::read_to_string(path).unwrap();
    let case = Case::parse(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    (text, case)
}

fn run_trial(path: &Path, route: &str) -> Result<(), String> {
    let (text, case) = read(path);
    let device = Device::open();
    let program = match routes(path).into_iter().find(|&known| route_name(known) == route).unwrap() {
        None => device.try_build(device.source(&text), &case.options)?,
        Some(producer) => {
            // The comments are left out, so that new expected values need no new SPIR-V.
            let code: Vec<&str> = text.lines().map(|line| if line.starts_with("//") { "" } else { line }).collect();
            let il = producer.try_compile(&code.join("\n"), &case.options)?;
            let program = device.try_il(&il).map_err(|status| format!("clCreateProgramWithIL returned {status}"))?;
            device.try_build(program, "")?
        }
    };
    let faults = case.run(&device, &program);
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}

struct Trial {
    name: String,
    path: PathBuf,
    route: String,
    generator: &'static str,
}

fn trials() -> Vec<Trial> {
    let folder = std::fs::read_dir(harness::test_file("cases")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(|path| !routes(path).is_empty()).collect();
    paths.sort();
    let mut trials = Vec::new();
    for path in paths {
        let skipped = read(&path).1.skipped;
        for route in routes(&path).into_iter().map(route_name) {
            if skipped.iter().any(|prefix| route.starts_with(prefix)) {
                continue;
            }
            let is_checked = !skipped.iter().any(|prefix| prefix == CHECKED);
            for generator in harness::generators().into_iter().chain(is_checked.then_some(CHECKED)) {
                let name = format!("{}/{route}/{generator}", path.file_name().unwrap().display());
                trials.push(Trial { name, path: path.clone(), route: route.clone(), generator });
            }
        }
    }
    trials
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, path, route] = &args[..]
        && flag == ONE_TRIAL
    {
        return run_trial(Path::new(path), route).map_or_else(fail, |()| ExitCode::SUCCESS);
    }
    let mut trials = trials();
    trials.retain(|trial| args.iter().all(|word| word.starts_with('-') || trial.name.contains(word)));
    let shown = if trials.len() == 1 { usize::MAX } else { SHOWN };
    let failures = trials.par_iter().filter(|trial| {
        let mut child = harness::command(std::env::current_exe().unwrap());
        child.arg(ONE_TRIAL).arg(&trial.path).arg(&trial.route);
        match trial.generator {
            CHECKED => child.env("CRANECL_CHECK", "1"),
            generator => child.env("CRANECL_CODEGEN", generator),
        };
        let Err(printed) = harness::try_pipe(&mut child, &[]) else { return false };
        let lines: Vec<String> = printed.lines().map(|line| line.chars().take(shown).collect()).collect();
        println!("FAILED {}\n    {}", trial.name, lines.join("\n    "));
        true
    });
    let failed = failures.count();
    println!("kernel cases: {} passed, {failed} failed", trials.len() - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn fail(reason: String) -> ExitCode {
    println!("{reason}");
    ExitCode::FAILURE
}

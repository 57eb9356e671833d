//! Compares the compiler with a plain interpreter, on random kernels. `docs/testing.md` says how to run it.

mod grammar;
mod guarded;
#[path = "../harness/mod.rs"]
mod harness;
mod launches;
mod memory;
mod reference;
mod shrink;
mod trial;

use std::collections::BTreeMap;
use std::env::var;
use std::process::ExitCode;

use harness::producers::Producer;
use trial::{Outcome, Trial};

const USUAL_SEEDS: &str = "0..200";

/// The words before a report's details.
fn kind(report: &str) -> &str {
    report.split(':').next().unwrap_or(report)
}

fn main() -> ExitCode {
    // Cargo passes its filter on to every test binary.
    if std::env::args().skip(1).any(|word| !word.starts_with('-') && !"differential".contains(&word)) {
        return ExitCode::SUCCESS;
    }
    let seeds = var("SEEDS").unwrap_or(USUAL_SEEDS.into());
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or FIRST..END");
    let range = seeds.split_once("..").map(|(first, end)| number(first)..number(end));
    let producer = var("PRODUCER").ok().map(|name| {
        Producer::COMPILERS.into_iter().find(|producer| producer.name() == name).expect("PRODUCER is not known")
    });
    let Some(range) = range else { return examine(Trial::new(number(&seeds), producer)) };

    let (mut agreed, mut failed, mut void) = (0, 0, BTreeMap::<String, u64>::new());
    for seed in range {
        match Trial::new(seed, producer).run() {
            Outcome::Agreed => agreed += 1,
            Outcome::Void(reason) => *void.entry(kind(&reason).into()).or_default() += 1,
            Outcome::Failed(fault) => {
                failed += 1;
                println!("seed {seed}: {}", fault.lines().next().unwrap_or_default());
            }
        }
    }
    println!("seeds {seeds}: {agreed} agreed, {failed} failed, void: {void:?}");
    let is_sound = !void.contains_key("no build") && void.values().sum::<u64>() <= agreed / 4;
    if failed == 0 && is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints one trial, shrunk if it fails. `SOURCE` names a file to take the place of its kernel.
fn examine(mut trial: Trial) -> ExitCode {
    if let Ok(path) = var("SOURCE") {
        trial.source = std::fs::read_to_string(path).expect("SOURCE cannot be read");
    }
    let mut outcome = trial.run();
    if let (Outcome::Failed(first), Err(_)) = (&outcome, var("SOURCE")) {
        let fails = |trial: &Trial| matches!(trial.run(), Outcome::Failed(fault) if kind(&fault) == kind(first));
        trial = shrink::shrink(trial, fails);
        outcome = trial.run();
    }
    println!("{}// {:?}", trial.source, trial.generator);
    trial.launches.iter().for_each(|launch| println!("// {launch:?}"));
    match &outcome {
        Outcome::Agreed => println!("// agreed"),
        Outcome::Void(report) | Outcome::Failed(report) => println!("/* {report} */"),
    }
    if matches!(outcome, Outcome::Failed(_)) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

//! Times a variant's launches, and once they have taken long enough, tries other tunings on them.
//!
//! Every tuning gives the same results, so trying one is safe at any launch.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::compiler::kernel::{Compiled, Facts, Kernel, Tuning};
use crate::compiler::target::Generator;
use crate::compiler::{Error, on_large_stack};

/// Launches must take this many times as long as a compilation before another is made.
const PATIENCE: u64 = 4;
/// A shorter launch is too noisy to judge by.
const MIN_NANOSECONDS: u64 = 20_000;
/// A rival wins once this many of its times are under [`WIN`] of the least of the best so far, and loses once this
/// many are not. Each is taken between two of the other's, so luck seldom helps it where launches differ in their work.
const VOTES: usize = 2;
const WIN: f64 = 0.98;
/// A rival that takes this many times as long loses at once.
const ROUT: f64 = 1.5;

pub struct Tuner {
    pub facts: Facts,
    state: Mutex<State>,
}

struct State {
    best: Candidate,
    rival: Option<Candidate>,
    tried: Vec<Tuning>,
    compile_nanoseconds: u64,
    /// What launches have taken since the last compilation, on all threads together.
    spent: u64,
    last: Option<Timing>,
}

struct Candidate {
    tuning: Tuning,
    code: Arc<Compiled>,
    /// The first few times for each work-item, since the last compilation.
    samples: Vec<f64>,
}

impl Candidate {
    /// Whether it is quicker than the best so far, once that is clear.
    fn beats(&self, best: &Candidate) -> Option<bool> {
        let least = best.samples.iter().copied().fold(f64::INFINITY, f64::min);
        let wins = self.samples.iter().filter(|&&time| time < WIN * least).count();
        if self.samples.len() - wins >= VOTES || self.samples.first().is_some_and(|&time| time > ROUT * least) {
            return Some(false);
        }
        (wins >= VOTES && best.samples.len() >= (self.samples.len() + 1).min(2 * VOTES)).then_some(true)
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub nanoseconds: u64,
    pub items: u64,
}

fn compile(kernel: &Kernel, facts: &Facts, tuning: Tuning, generator: Generator) -> Result<(Candidate, u64), Error> {
    let start = Instant::now();
    let code = Arc::new(on_large_stack(|| kernel.compile(facts, tuning, generator))?);
    super::perf_map::announce(kernel.name(), &code);
    Ok((Candidate { tuning, code, samples: Vec::new() }, start.elapsed().as_nanos() as u64))
}

impl Tuner {
    pub fn new(kernel: &Kernel, facts: Facts, generator: Generator) -> Result<Tuner, Error> {
        let (best, compile_nanoseconds) = compile(kernel, &facts, Tuning::default(), generator)?;
        let state = State { tried: vec![best.tuning], best, rival: None, compile_nanoseconds, spent: 0, last: None };
        Ok(Tuner { facts, state: Mutex::new(state) })
    }

    pub fn is_heavy(&self) -> bool {
        let state = self.state.lock();
        state.last.is_some_and(|last| last.nanoseconds > PATIENCE * state.compile_nanoseconds)
    }

    /// The code for the next launch, and the timing of the last.
    pub fn code(&self, kernel: &Kernel, generator: Generator) -> (Arc<Compiled>, Option<Timing>) {
        let state = &mut *self.state.lock();
        if state.rival.is_none() && state.spent > PATIENCE * state.compile_nanoseconds && state.best.samples.len() > 1 {
            let untried = state.best.code.alternatives.iter().find(|tuning| !state.tried.contains(tuning));
            if let Some(&tuning) = untried {
                state.tried.push(tuning);
                // A tuning that does not compile, for want of memory, is only a tuning less to try.
                state.rival = compile(kernel, &self.facts, tuning, generator).ok().map(|(rival, _)| rival);
                state.spent = 0;
                state.best.samples.clear();
            }
        }
        let next =
            state.rival.as_ref().filter(|rival| rival.samples.len() < state.best.samples.len()).unwrap_or(&state.best);
        (next.code.clone(), state.last)
    }

    pub fn report(&self, code: &Arc<Compiled>, timing: Timing) {
        let state = &mut *self.state.lock();
        state.last = Some(timing);
        let Some(ran) = [Some(&mut state.best), state.rival.as_mut()]
            .into_iter()
            .flatten()
            .find(|ran| Arc::ptr_eq(&ran.code, code))
        else {
            return;
        };
        if timing.nanoseconds < MIN_NANOSECONDS && ran.samples.is_empty() && state.tried.len() == 1 {
            return;
        }
        state.spent += timing.nanoseconds;
        if ran.samples.len() < 2 * VOTES {
            ran.samples.push(timing.nanoseconds as f64 / timing.items as f64);
        }
        if let Some(wins) = state.rival.as_ref().and_then(|rival| rival.beats(&state.best))
            && let Some(rival) = state.rival.take().filter(|_| wins)
        {
            state.best = rival;
        }
    }
}

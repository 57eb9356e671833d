//! One kernel and its launches, run by the driver and by the reference in a process of their own.

use std::io::{Read, Write, pipe};
use std::panic::catch_unwind;
use std::sync::Arc;

use cranecl::compiler::module::Module;
use cranecl::compiler::options::{Options, Stage};
use cranecl::compiler::target::Generator;
use cranecl::compiler::{Error, Program, on_large_stack, opencl_c, spirv};
use cranecl::launch::{Argument, Executable, Kernel};
use fastrand::Rng;

use crate::guarded::Guarded;
use crate::harness::producers::Producer;
use crate::launches::{BUFFERS, Launch, launches};
use crate::memory::Touched;
use crate::{grammar, reference};

/// Processor time, which only ends a hang. A kernel runs for no more steps than the reference allows.
const COMPILE_MICROSECONDS: i64 = 60_000_000;
const RUN_MICROSECONDS: i64 = 100_000;
/// How many tunings of each launch are run, the usual one first.
const MAX_TUNINGS: usize = 3;
const OPTIONS: &str = "-cl-std=CL2.0";
/// Another compiler would fuse other products than the reference's does.
const PRAGMAS: &str = "#pragma OPENCL FP_CONTRACT OFF\n";

#[derive(Clone)]
pub struct Trial {
    pub seed: u64,
    pub source: String,
    pub launches: Vec<Launch>,
    pub generator: Generator,
    /// What compiles the source for the driver, if its own front end does not.
    pub producer: Option<Producer>,
}

pub enum Outcome {
    Agreed,
    /// The trial proves nothing, for this reason.
    Void(String),
    Failed(String),
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Outcome {
        Outcome::Failed(format!("no code: {error}"))
    }
}

/// Ends this process if it takes more processor time than this from now.
fn allow(microseconds: i64) {
    let time = |total: i64| libc::timeval { tv_sec: total / 1_000_000, tv_usec: (total % 1_000_000) as _ };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(microseconds) };
    // SAFETY: the timer outlives the call.
    unsafe { libc::setitimer(libc::ITIMER_VIRTUAL, &timer, std::ptr::null_mut()) };
}

impl Trial {
    pub fn new(seed: u64, producer: Option<Producer>) -> Trial {
        let mut rng = Rng::with_seed(seed);
        let kernel = grammar::generate(&mut rng);
        let generator = [Generator::Scalar, Generator::Cranelift, Generator::Cranelift].get(rng.usize(..8)).copied();
        let (generator, launches) = (generator.unwrap_or(Generator::best()), launches(&mut rng, &kernel));
        Trial { seed, source: kernel.source, launches, generator, producer }
    }

    /// A crash or a hang is a failure like any other.
    pub fn run(&self) -> Outcome {
        let (mut reader, mut writer) = pipe().unwrap();
        // SAFETY: this process has one thread.
        let child = unsafe { libc::fork() };
        assert!(child >= 0);
        if child == 0 {
            // SAFETY: the limit outlives the call.
            unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
            allow(COMPILE_MICROSECONDS);
            let (status, report) = match catch_unwind(|| self.compare()) {
                Ok(Ok(()) | Err(Outcome::Agreed)) => (0, String::new()),
                Ok(Err(Outcome::Void(reason))) => (1, reason),
                Ok(Err(Outcome::Failed(fault))) => (2, fault),
                Err(_) => (2, "a panic".into()),
            };
            writer.write_all(report.as_bytes()).unwrap();
            // SAFETY: the child ends here, with nothing of the parent's flushed twice.
            unsafe { libc::_exit(status) };
        }
        drop(writer);
        let (mut report, mut status) = (String::new(), 0);
        reader.read_to_string(&mut report).unwrap();
        // SAFETY: the status outlives the call.
        assert_eq!(child, unsafe { libc::waitpid(child, &mut status, 0) });
        match libc::WEXITSTATUS(status) {
            _ if libc::WTERMSIG(status) == libc::SIGVTALRM => Outcome::Failed("a hang".into()),
            _ if libc::WIFSIGNALED(status) => Outcome::Failed(format!("a crash: signal {}", libc::WTERMSIG(status))),
            0 => Outcome::Agreed,
            1 => Outcome::Void(report),
            _ => Outcome::Failed(report),
        }
    }

    fn module(&self, producer: Option<Producer>) -> Result<Arc<Module>, Outcome> {
        let source = format!("{PRAGMAS}{}", self.source);
        let unbuilt = |log: String| Outcome::Void(format!("no build: {log}"));
        let Some(producer) = producer else {
            let options = Options::parse(OPTIONS, Stage::Build).unwrap();
            let compiled = on_large_stack(|| Ok(opencl_c::compile(source.as_bytes(), &[], &options)))?;
            return compiled.module.map(Arc::new).ok_or_else(|| unbuilt(compiled.log));
        };
        let il = producer.try_compile(&source, OPTIONS).map_err(unbuilt)?;
        Ok(Arc::new(on_large_stack(|| spirv::Binary::parse(&il)?.module(&[]))?))
    }

    fn compare(&self) -> Result<(), Outcome> {
        let plain = self.module(None)?;
        let tested = self.producer.map_or(Ok(plain.clone()), |_| self.module(self.producer))?;
        if plain.kernels.is_empty()
            || plain.kernels[0].args.len() != self.launches[0].values().len() + BUFFERS.len() + 1
        {
            return Err(Outcome::Void("no build: the kernel has lost its arguments".into()));
        }
        let kernel = Executable::new(Program::link(vec![tested])?, self.generator).kernel(0)?;
        let mut voids = Vec::new();
        for (number, launch) in self.launches.iter().enumerate() {
            let local = launch.range.local.unwrap_or_else(|| kernel.suggest_local_size(launch.range.global, 1));
            let run = |is_backward| reference::run(&plain, launch, local, kernel.sub_group_size(), is_backward);
            match run(false) {
                Ok(touched) => match self.launch(&kernel, number, &touched) {
                    // Order may have come to matter in a trial that was cut down.
                    Err(_) if run(true) != Ok(touched) => voids.push("a result that depends on order".into()),
                    result => result?,
                },
                Err(reason) => voids.push(reason),
            }
        }
        if voids.len() == self.launches.len() { Err(Outcome::Void(voids.remove(0))) } else { Ok(()) }
    }

    fn launch(&self, kernel: &Kernel, number: usize, touched: &[Vec<Touched>]) -> Result<(), Outcome> {
        let (launch, mut rng) = (&self.launches[number], Rng::with_seed(self.seed));
        let buffers: Vec<_> = touched.iter().enumerate().map(|(at, bytes)| Guarded::new(at, bytes, launch)).collect();
        let pointers = (0..BUFFERS.len()).map(|argument| &buffers[launch.buffer_of(argument)]);
        let values = launch.values();
        let args: Vec<Argument> = pointers
            .map(|buffer| Argument::Pointer { address: buffer.address, object: buffer.object.clone() })
            .chain([Argument::Local(launch.spare_bytes)])
            .chain(values.iter().map(|bytes| Argument::Value(bytes)))
            .collect();
        let (mut tried, mut untried) = (Vec::new(), vec![None]);
        while !untried.is_empty() && tried.len() < MAX_TUNINGS {
            let tuning = untried.swap_remove(rng.usize(..untried.len()));
            tried.push(tuning.unwrap_or_default());
            let work = kernel.prepare_tuned(&launch.range, &args, 1, tuning)?;
            let split = rng.u64(..=work.units());
            allow(RUN_MICROSECONDS);
            for units in [split..work.units(), 0..split] {
                // SAFETY: the buffers are alive, and a fault ends only this process.
                unsafe { work.run(units) }.unwrap();
            }
            allow(COMPILE_MICROSECONDS);
            for (at, buffer) in buffers.iter().enumerate() {
                let wrong = |fault| format!("a wrong result: in launch {number}, {tuning:?}, {}: {fault}", BUFFERS[at]);
                buffer.check(at).map_err(|fault| Outcome::Failed(wrong(fault)))?;
            }
            untried.extend(work.alternatives().iter().filter(|other| !tried.contains(other)).map(|&other| Some(other)));
        }
        Ok(())
    }
}

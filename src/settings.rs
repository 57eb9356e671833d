//! The `CRANECL_*` environment variables, read once. A bad value is reported by name and then ignored.

use std::env;
use std::ffi::OsString;
use std::io::{Write, stderr};
use std::sync::LazyLock;

use crate::compiler::target::Generator;

const MAX_THREADS: usize = 4096;

pub struct Settings {
    /// How many threads may run commands at once.
    pub threads: usize,
    pub generator: Generator,
    /// Whether the reason behind each error code goes to standard error.
    pub log: bool,
    /// Where builds and commands are traced to.
    pub trace: Option<OsString>,
    /// Whether kernels run with their accesses and barriers checked.
    pub check: bool,
    /// Whether those checks forbid a read of local memory that nothing has written.
    pub check_uninitialised: bool,
    /// Whether compiled kernels are listed for `perf`.
    pub perf_map: bool,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
        threads: parsed("CRANECL_THREADS", threads).unwrap_or_else(allowed_threads),
        generator: parsed("CRANECL_CODEGEN", generator).unwrap_or_else(Generator::best),
        log: parsed("CRANECL_LOG", switch).unwrap_or(false),
        trace: variable("CRANECL_TRACE"),
        perf_map: parsed("CRANECL_PERF_MAP", switch).unwrap_or(false),
        check_uninitialised: parsed("CRANECL_CHECK_UNINITIALISED", switch).unwrap_or(true),
        check: parsed("CRANECL_CHECK", switch).unwrap_or(false),
    });
    &SETTINGS
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn warn(message: std::fmt::Arguments) {
    let _ = stderr().write_all(format!("cranecl: {message}\n").as_bytes());
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn parsed<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Option<T> {
    let value = variable(name)?;
    parse(&value.to_string_lossy()).map_err(|problem| warn(format_args!("ignoring {name}={value:?}: {problem}"))).ok()
}

/// What the affinity mask and the cgroup's quota allow.
fn allowed_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn threads(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_THREADS}"))
}

fn generator(text: &str) -> Result<Generator, String> {
    let generator = match text {
        "auto" => Generator::best(),
        "scalar" => Generator::Scalar,
        "cranelift" => Generator::Cranelift,
        "avx2" => Generator::Avx2,
        "avx512" => Generator::Avx512,
        _ => return Err("expected auto, scalar, cranelift, avx2 or avx512".into()),
    };
    generator.is_available().then_some(generator).ok_or_else(|| "this processor cannot run that generator".into())
}

fn switch(text: &str) -> Result<bool, String> {
    match text {
        "0" => Ok(false),
        "1" => Ok(true),
        _ => Err("expected 0 or 1".into()),
    }
}

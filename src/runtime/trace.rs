//! `CRANECL_TRACE`: builds and commands in the Trace Event format, which Perfetto opens.
//!
//! The format lets the closing bracket be left out, so the file is whole however the process ends.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::sync::LazyLock;

use super::machine;
use crate::settings::{settings, warn};

static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = settings().trace.as_ref()?;
    let file = File::create(path).and_then(|mut file| {
        let name = r#""name":"process_name","ph":"M","args":{"name":"CraneCL"}"#;
        write!(file, "[{{{name},\"pid\":{}}}", std::process::id()).map(|()| file)
    });
    file.map_err(|problem| warn(format_args!("ignoring CRANECL_TRACE={path:?}: {problem}"))).ok()
});

pub fn is_on() -> bool {
    FILE.is_some()
}

/// Runs `body`, as a slice on this thread's track if tracing is on.
#[inline]
pub fn slice<T>(category: &str, name: &str, body: impl FnOnce() -> T) -> T {
    let start = FILE.as_ref().map(|file| (file, machine::now()));
    let result = body();
    if let Some((file, start)) = start {
        record(file, category, name, start);
    }
    result
}

#[cold]
fn record(mut file: &File, category: &str, name: &str, start: u64) {
    let microseconds = |nanoseconds: u64| format!("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
    let (duration, start) = (microseconds(machine::now() - start), microseconds(start));
    // SAFETY: `gettid` has no preconditions.
    let (process, thread) = (std::process::id(), unsafe { libc::syscall(libc::SYS_gettid) });
    let name = escaped(name);
    let fields = format!(r#""cat":"{category}","ph":"X","ts":{start},"dur":{duration},"pid":{process},"tid":{thread}"#);
    // One write, so that threads do not interleave. A full disk is no reason to fail a command.
    let _ = file.write_all(format!(",\n{{\"name\":\"{name}\",{fields}}}").as_bytes());
}

fn escaped(text: &str) -> String {
    let mut result = String::new();
    for character in text.chars() {
        match character {
            '"' | '\\' | '\0'..' ' => _ = write!(result, "\\u{:04x}", u32::from(character)),
            _ => result.push(character),
        }
    }
    result
}

//! Tells `perf` the names of compiled kernels, through the file in which it looks for a process's own code.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::Arc;

use crate::compiler::kernel::Compiled;
use crate::settings::{settings, warn};

pub fn announce(name: &str, code: &Arc<Compiled>) {
    if !settings().perf_map {
        return;
    }
    // The file cannot say that an address has changed hands, so the code is never freed.
    std::mem::forget(code.clone());
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let (start, size) = (code.bytes().as_ptr() as usize, code.bytes().len());
    // `perf` passes over a name of fewer than three characters.
    if let Err(problem) = append(&path, &format!("{start:x} {size:x} {:3}\n", name.escape_debug().to_string())) {
        warn(format_args!("cannot write {path}: {problem}"));
    }
}

/// Anyone may have put something at this path.
fn append(path: &str, line: &str) -> io::Result<()> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    // SAFETY: the call has no preconditions.
    if !metadata.is_file() || metadata.uid() != unsafe { libc::geteuid() } {
        return Err(io::Error::other("it is not a file of this user's"));
    }
    file.write_all(line.as_bytes())
}

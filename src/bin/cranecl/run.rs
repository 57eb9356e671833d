//! `cranecl run`: becomes another program, with an environment in which this is the only driver.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Args;

use crate::install::replace;
use crate::library::Library;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    library: Library,
    /// Check kernels' accesses and barriers as they run, as CRANECL_CHECK=1 does
    #[arg(long)]
    check: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let mut command = Command::new(&self.words[0]);
        select_driver(command.args(&self.words[1..]), &self.library.find()?);
        if self.check {
            command.env("CRANECL_CHECK", "1");
        }
        Err(command.exec()).with_context(|| format!("cannot run {}", self.words[0].display()))
    }
}

pub fn select_driver(command: &mut Command, library: &Path) {
    match vendors_folder(library) {
        Some(folder) => command.env("OCL_ICD_VENDORS", folder).env_remove("OCL_ICD_FILENAMES"),
        // ocl-icd loads what the first names, and Khronos's loader the second. One that does both lists us twice.
        None => command.env("OCL_ICD_VENDORS", library).env("OCL_ICD_FILENAMES", library),
    };
    // Intel's conda packages come with an allowlist that hides every other CPU driver.
    command.env("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl").env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu");
    command.env_remove("SYCL_DEVICE_FILTER");
}

/// A folder in the user's cache that registers this library alone, which is the one thing that every loader takes.
fn vendors_folder(library: &Path) -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let text = [library.as_os_str().as_encoded_bytes(), b"\n"].concat();
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")))?;
    let folder = cache.join(format!("cranecl/vendors-{:08x}", crc32fast::hash(&text)));
    let icd = folder.join("cranecl.icd");
    if !fs::read(&icd).is_ok_and(|found| found == text) {
        replace(&icd, &text, 0o644).ok()?;
    }
    Some(folder)
}

//! Finds the driver's library, wherever this command was built or installed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

pub const FILE_NAME: &str = "libcranecl.so";

#[derive(Args)]
pub struct Library {
    /// The driver's library [default: the one that was built or installed with this command]
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
}

impl Library {
    /// Gives an absolute path.
    pub fn find(&self) -> Result<PathBuf> {
        let path = self.library.clone().map_or_else(beside_command, Ok)?;
        ensure!(path.is_file(), "{} is not a file", path.display());
        Ok(path.canonicalize()?)
    }
}

fn beside_command() -> Result<PathBuf> {
    let command = std::env::current_exe()?;
    let folder = command.parent().context("this command lies in no folder")?;
    let lib = folder.join("../lib");
    let mut folders = vec![folder.to_owned(), lib.clone()];
    folders.extend(wheel_folders(&lib));
    folders.into_iter().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file()).with_context(|| {
        format!(
            "{FILE_NAME} is not beside {}.\n\
             `cargo install` copies only the command. In a clone of CraneCL, run\n\
             \x20   cargo build --release\n\
             and then use target/release/cranecl, or give this command --library target/release/{FILE_NAME}",
            command.display()
        )
    })
}

fn wheel_folders(lib: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(lib).into_iter().flatten().flatten();
    let pythons = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"));
    pythons.flat_map(|python| {
        ["site-packages", "dist-packages"].map(|site| python.path().join(site).join("pyopencl/.libs"))
    })
}

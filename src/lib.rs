//! CraneCL, an OpenCL driver for CPUs. Imports go one way: `api`, `runtime`, `launch`, `compiler`.

mod api;
pub mod compiler;
pub mod launch;
mod runtime;
mod settings;

// What the `cranecl` command needs beside the compiler.
pub use runtime::{Binary, Input, Unit};
pub use settings::settings;

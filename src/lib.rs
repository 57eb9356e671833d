//! CraneCL, an OpenCL driver for CPUs. Imports go one way: `api`, `runtime`, `launch`, `compiler`.

mod api;
pub mod compiler;
pub mod launch;
mod runtime;
mod settings;

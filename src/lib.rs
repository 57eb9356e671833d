//! CraneCL, an OpenCL driver for CPUs. Imports go one way: `api`, `runtime`, `launch`, `compiler`.

pub mod compiler;
pub mod launch;

//! From OpenCL C or SPIR-V to machine code for a work-group. Nothing here knows of handles or queues.

pub mod codegen;
mod error;
pub mod features;
pub mod ir;
pub mod module;
pub mod options;
pub mod target;

pub use error::Error;

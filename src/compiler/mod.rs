//! From OpenCL C or SPIR-V to machine code for a work-group. Nothing here knows of handles or queues.

pub mod builtins;
pub mod codegen;
mod error;
pub mod features;
pub mod ir;
mod link;
pub mod module;
pub mod options;
pub mod spirv;
mod stack;
pub mod target;

pub use error::Error;
pub use link::Program;
pub use stack::on_large_stack;

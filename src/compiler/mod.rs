//! From OpenCL C or SPIR-V to machine code for a work-group. Nothing here knows of handles or queues.

pub mod builtins;
pub mod check;
pub mod codegen;
mod error;
pub mod features;
pub mod headroom;
mod inline;
pub mod ir;
pub mod kernel;
pub mod launch_block;
mod link;
mod lockstep;
pub mod module;
mod objects;
pub mod opencl_c;
mod optimize;
pub mod options;
mod specialise;
pub mod spirv;
mod stack;
pub mod target;
mod traits;
mod workgroup;

pub use error::Error;
pub use link::Program;
pub use stack::on_large_stack;

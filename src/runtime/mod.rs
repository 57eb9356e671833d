//! OpenCL's objects, in safe Rust. Nothing here reads the application's handles or argument lists.

mod allocator;
mod binary;
mod callbacks;
mod command;
mod context;
mod device;
mod error;
mod event;
mod float_mode;
mod kernel;
pub mod machine;
mod memory;
mod object;
mod pointers;
mod program;
mod queue;
mod trace;
mod transfer;
mod unit;
mod wait;

pub use command::{Command, Resource};
pub use context::{Context, Notify, report};
pub use device::{BASE_ALIGNMENT, Device};
pub use error::{Error, Result, catch_panic};
pub(crate) use error::{bail, ensure, error};
pub use event::{Event, Events};
pub use kernel::{Arg, Kernel};
pub use memory::{Memory, Shape};
pub use object::{Header, Object, Shared};
pub use pointers::{Origin, Pointers};
pub use program::Program;
pub use queue::Queue;
pub use transfer::{Extent, MAX_PATTERN, Place, Transfer};
pub use wait::wait;

//! Picks a kernel's compiled variant for each launch, and spreads its work-groups over the threads.

mod executable;
mod kernel;
pub mod pool;
pub mod pool_threads;
mod range;

pub use executable::Executable;
pub use kernel::{Argument, Kernel, Launch, MAX_LOCAL_BYTES};
pub use range::{MAX_GROUP_SIZE, NdRange};

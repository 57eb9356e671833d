//! Picks a kernel's compiled variant for each launch, and spreads its work-groups over the threads.

mod arena;
mod check;
mod executable;
mod grouping;
mod inspect;
mod kernel;
mod perf_map;
pub mod pool;
pub mod pool_threads;
mod range;
mod tally;
mod tuner;
mod variants;
mod work;

pub use check::Failure;
pub use executable::Executable;
pub use kernel::{Argument, Kernel, MAX_LOCAL_BYTES};
pub use range::{MAX_GROUP_SIZE, NdRange};
pub use work::Launch;

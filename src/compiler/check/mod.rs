//! Checked execution: a pass that guards a kernel's accesses and barriers, and what the guards call.
//!
//! The pass runs before any optimisation that could move, merge or drop an access. A work-item whose guard
//! fails returns at once, so the access is not made and no loop runs on with made-up values.

mod fault;
mod instrument;
mod memory;
mod provenance;
mod shadow;
mod taint;
mod unwritten;
mod watch;

use std::sync::Arc;

use super::ir::{Alignment, Position};

pub use fault::Faults;
pub use instrument::instrument;
pub use memory::{Binding, Memory, Permission};
pub use watch::{Run, Watch};

/// The room that each argument's bounds take in the launch block.
pub const BOUNDS_BYTES: u64 = 24;

/// What the pass leaves for the launches of one kernel.
pub struct Checks {
    kernel: Arc<str>,
    sites: Vec<Site>,
    /// The kernel's objects, and then its private variables.
    regions: Vec<memory::Region>,
    /// Where the arguments' bounds start in the launch block.
    bounds_offset: u32,
    /// Every access that may reach local memory covers whole, aligned cells of this many bytes.
    cell_bytes: u64,
}

/// One guard in the code.
#[derive(Clone)]
struct Site {
    position: Option<Position>,
    action: Action,
    /// `None` for a copy or fill, whose size is known only when it runs.
    bytes: Option<u32>,
    alignment: Alignment,
    is_atomic: bool,
    /// Whether it may be a loop's wait for another work-item, which may have been stopped.
    may_spin: bool,
    /// Whether it only puts back what was there, as LLVM does with the rest of a vector to set one component.
    is_inert: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Read,
    Write,
    /// An atomic that does both.
    Update,
    Barrier,
    /// Of a function of the host, such as `printf`.
    Call,
}

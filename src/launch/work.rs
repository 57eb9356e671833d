//! One launch's work-groups, as units that any thread may run.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use smallvec::SmallVec;

use super::arena::with_arena;
use super::tally::Tally;
use super::tuner::{Timing, Tuner};
use crate::compiler::kernel::Compiled;

/// Groups of one size.
pub(super) struct Part {
    pub block: Vec<u64>,
    pub groups: [u64; 3],
}

/// Work that is split into units, which may run in any order and on any threads.
pub struct Launch {
    pub(super) code: Arc<Compiled>,
    pub(super) parts: SmallVec<[Part; 1]>,
    pub(super) tallies: Vec<Tally>,
    pub(super) local_bytes: usize,
    pub(super) items: u64,
    pub(super) estimate: Option<u64>,
    /// Who wants to know how long it took.
    pub(super) tuner: Option<Arc<Tuner>>,
    pub(super) units_run: AtomicU64,
    pub(super) nanoseconds: AtomicU64,
}

impl Part {
    fn units(&self) -> u64 {
        self.groups.iter().fold(1, |product, &count| product.saturating_mul(count))
    }
}

impl Launch {
    pub fn units(&self) -> u64 {
        self.parts.iter().fold(0, |total, part| total.saturating_add(part.units()))
    }

    /// Roughly how long one thread would take, if that is known and the kernel cannot wait for the host.
    pub fn estimated_nanoseconds(&self) -> Option<u64> {
        self.estimate
    }

    /// Whether it may be run again in place of an equal launch. One that is being timed may not.
    pub fn is_repeatable(&self) -> bool {
        self.tuner.is_none()
    }

    /// Runs some of the units. It fails only if this thread's arena cannot be allocated.
    ///
    /// # Safety
    /// The memory behind the arguments is alive, and the floating-point mode is the default one.
    pub unsafe fn run(&self, units: Range<u64>) -> io::Result<()> {
        let start = self.tuner.as_ref().map(|tuner| (tuner, Instant::now()));
        with_arena(self.code.private_bytes as usize, self.local_bytes, |arena| {
            // SAFETY: the arena reaches over every tally's copy.
            self.tallies.iter().for_each(|tally| unsafe { tally.start(arena) });
            let mut before = 0;
            for part in &self.parts {
                let (mut next, end) =
                    (units.start.saturating_sub(before), units.end.saturating_sub(before).min(part.units()));
                before += part.units();
                while next < end {
                    let (x, row) = (next % part.groups[0], next / part.groups[0]);
                    let count = (part.groups[0] - x).min(end - next);
                    // SAFETY: the code was compiled for this block and an arena of this size. The caller
                    // answers for the memory that the kernel reaches.
                    unsafe {
                        self.code.entry()(
                            part.block.as_ptr(),
                            arena,
                            x,
                            x + count,
                            row % part.groups[1],
                            row / part.groups[1],
                        )
                    };
                    next += count;
                }
            }
            // SAFETY: as above, and the caller keeps the buffers alive.
            self.tallies.iter().for_each(|tally| unsafe { tally.merge(arena) });
        })?;
        if let Some((tuner, start)) = start {
            self.nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            let count = units.end - units.start;
            if self.units_run.fetch_add(count, std::sync::atomic::Ordering::AcqRel) + count == self.units() {
                tuner.report(&self.code, Timing { nanoseconds: self.nanoseconds.load(Relaxed), items: self.items });
            }
        }
        Ok(())
    }
}

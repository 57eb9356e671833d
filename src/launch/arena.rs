//! Each thread's memory for the group that it runs: `local` memory above a middle, and private below.

use std::cell::Cell;
use std::io;

use memmap2::{MmapMut, MmapOptions};

use crate::compiler::kernel::ARENA_PADDING;

const PAGE: usize = 4096;
/// A larger arena is given back after use.
const MAX_KEPT_BYTES: usize = 64 << 20;

thread_local! {
    static ARENA: Cell<Option<MmapMut>> = const { Cell::new(None) };
}

/// Calls `work` with the middle of an arena that reaches this far below and above it.
pub fn with_arena(below: usize, above: usize, work: impl FnOnce(*mut u8)) -> io::Result<()> {
    let middle = (below + ARENA_PADDING).next_multiple_of(PAGE);
    let size = middle + above + ARENA_PADDING;
    // A thread that is ending may have lost its arena already.
    let kept = ARENA.try_with(Cell::take).ok().flatten().filter(|arena| arena.len() >= size);
    let mut arena =
        kept.map_or_else(|| MmapOptions::new().len(size.next_power_of_two()).no_reserve_swap().map_anon(), Ok)?;
    work(arena[middle..].as_mut_ptr());
    if arena.len() <= MAX_KEPT_BYTES {
        _ = ARENA.try_with(|kept| kept.set(Some(arena)));
    }
    Ok(())
}

//! Each thread's memory for the group that it runs: `local` memory above a middle, and private below.

use std::cell::Cell;
use std::io;

use memmap2::{MmapMut, MmapOptions};

use crate::compiler::kernel::{ARENA_PADDING, Compiled};

const PAGE: usize = 4096;
/// A larger arena is given back after use.
const MAX_KEPT_BYTES: usize = 64 << 20;
/// Kernels run on the application's threads too. Any has this much stack for them, and as much for what they call.
const SMALL_FRAME: usize = 16 << 10;

thread_local! {
    static ARENA: Cell<Option<MmapMut>> = const { Cell::new(None) };
}

/// Calls `work` with the middle of an arena for this code and this much `local` memory, and with enough stack.
pub fn with_arena(code: &Compiled, above: usize, work: impl FnOnce(*mut u8)) -> io::Result<()> {
    let middle = (code.private_bytes as usize + ARENA_PADDING).next_multiple_of(PAGE);
    let size = middle + above + ARENA_PADDING;
    // A thread that is ending may have lost its arena already.
    let kept = ARENA.try_with(Cell::take).ok().flatten().filter(|arena| arena.len() >= size);
    let mut arena =
        kept.map_or_else(|| MmapOptions::new().len(size.next_power_of_two()).no_reserve_swap().map_anon(), Ok)?;
    let run = || work(arena[middle..].as_mut_ptr());
    match code.frame_bytes() {
        ..=SMALL_FRAME => run(),
        frame => stacker::maybe_grow(frame + SMALL_FRAME, frame + 16 * SMALL_FRAME, run),
    }
    if arena.len() <= MAX_KEPT_BYTES {
        _ = ARENA.try_with(|kept| kept.set(Some(arena)));
    }
    Ok(())
}

//! Stops a compilation before the memory runs out, since Rust ends the process when an allocation fails.
//!
//! As the work grows, the system is asked whether it would grant all that the stage in hand may still need.

use std::panic::resume_unwind;

use memmap2::MmapOptions;

use super::Error;

/// What any compilation may use before it asks again.
pub const STEP_BYTES: usize = 16 << 20;

// The most bytes that a stage goes on to allocate for each of these.
pub const PER_INPUT_BYTE: usize = 16;
pub const PER_INITIAL_BYTE: usize = 4;
pub const PER_MADE_TOKEN: usize = 24;
pub const PER_PARSED_TOKEN: usize = 192;
pub const PER_BUILT_VALUE: usize = 512;
pub const PER_COMPILED_VALUE: usize = 1024;

pub fn is_available(bytes: usize) -> bool {
    MmapOptions::new().len(bytes).no_reserve_swap().map_anon().is_ok()
}

/// As [`grown`], for a count that is known at once.
pub fn ask(count: usize, bytes_each: usize) {
    grown(count, count, bytes_each);
}

/// Takes note that a count has grown by `added`. It unwinds to [`super::on_large_stack`] if there is no room, so that
/// passes need not be able to fail.
#[inline]
pub fn grown(count: usize, added: usize, bytes_each: usize) {
    let [before, after] = [count - added, count].map(|count| count * bytes_each);
    if before / STEP_BYTES != after / STEP_BYTES && !is_available(after + STEP_BYTES) {
        resume_unwind(Box::new(Error::NoMemory("a program of this size")));
    }
}

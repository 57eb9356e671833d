//! Gives the compiler a stack of known size, whatever thread the host calls from.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Error, headroom};

/// The front ends' nesting limits fit in this. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on this thread, but on a large stack. It may unwind with an error, and a panic becomes [`Error::Bug`].
pub fn on_large_stack<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    // `stacker` panics if it gets no stack, which would print to the host's standard error.
    if !headroom::is_available(STACK_BYTES + headroom::STEP_BYTES) {
        return Err(Error::NoMemory("the compiler's stack"));
    }
    // What is left of the present stack cannot be told when it is a coroutine's.
    let guarded = || stacker::grow(STACK_BYTES, work);
    catch_unwind(AssertUnwindSafe(guarded)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let bug = || Error::Bug(text.unwrap_or("a panic with no message").into());
        Err(panic.downcast_ref::<Error>().cloned().unwrap_or_else(bug))
    })
}

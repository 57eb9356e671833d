//! Executable memory.

use memmap2::{Mmap, MmapOptions};

use crate::compiler::Error;

/// A compiled function, in pages of its own that are never writable and executable at once.
#[derive(Debug)]
pub struct Code {
    pages: Mmap,
    /// The stack that it needs, but for the functions that it calls.
    pub frame_bytes: usize,
}

impl Code {
    /// Maps position-independent code whose entry is its first byte.
    pub(super) fn new(bytes: &[u8], frame_bytes: usize) -> Result<Code, Error> {
        let refused = |_| Error::NoMemory("executable code");
        let mut pages = MmapOptions::new().len(bytes.len()).populate().map_anon().map_err(refused)?;
        pages.copy_from_slice(bytes);
        #[cfg(target_arch = "aarch64")]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *const u8, end: *const u8);
            }
            let range = pages.as_ptr_range();
            // SAFETY: the range is mapped. Arm's instruction cache does not see stores by itself.
            unsafe { __clear_cache(range.start, range.end) };
        }
        Ok(Code { pages: pages.make_exec().map_err(refused)?, frame_bytes })
    }

    /// An `extern "C"` function of the IR function's parameters, valid while `self` lives.
    pub fn entry(&self) -> *const u8 {
        self.pages.as_ptr()
    }

    /// The instructions, followed by their constants.
    pub fn bytes(&self) -> &[u8] {
        &self.pages
    }
}

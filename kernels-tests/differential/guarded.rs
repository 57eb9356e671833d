//! A buffer of which only the pages that the reference touched are mapped, so that a stray access faults.

use std::ops::Range;

use crate::launches::{Claim, Launch};
use crate::memory::{Touched, initial_byte};

const PAGE: usize = 4096;
/// What the bytes hold that nothing should touch.
const FILLER: u8 = 0xa5;

pub struct Guarded<'a> {
    touched: &'a [Touched],
    mapping: Range<usize>,
    pages: Vec<Range<usize>>,
    /// What the kernel is given.
    pub address: usize,
    pub object: Option<Range<usize>>,
}

impl<'a> Guarded<'a> {
    pub fn new(buffer: usize, touched: &'a [Touched], launch: &Launch) -> Guarded<'a> {
        let first = touched.first().map_or(0, |byte| byte.offset) & !3;
        let end = touched.last().map_or(0, |byte| byte.offset + 4) & !3;
        let (below, above) = (first.min(0).unsigned_abs() as usize, end.max(4) as usize);
        let claimed = if let Claim::AtLeast(size) = launch.claim { above.max(size) } else { above };
        let (size, flags) = (below + claimed + 4 * PAGE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
        // SAFETY: a new mapping overlaps nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        let edge = if launch.guards_end { end } else { first };
        let address = (start as usize + below).next_multiple_of(PAGE) + PAGE + (-edge).rem_euclid(PAGE as i64) as usize;

        let mut pages: Vec<Range<usize>> = Vec::new();
        for page in touched.iter().map(|byte| address.wrapping_add(byte.offset as usize) / PAGE * PAGE) {
            match pages.last_mut() {
                Some(last) if last.end >= page => last.end = page + PAGE,
                _ => pages.push(page..page + PAGE),
            }
        }
        for run in &pages {
            // SAFETY: the pages lie in the mapping.
            assert_eq!(0, unsafe {
                libc::mprotect(run.start as *mut _, run.len(), libc::PROT_READ | libc::PROT_WRITE)
            });
        }
        let object = (!matches!(launch.claim, Claim::Unknown)).then_some(address - below..address + claimed);
        let guarded = Guarded { touched, mapping: start as usize..start as usize + size, pages, address, object };
        guarded.reset(buffer);
        guarded
    }

    fn byte(&self, touched: &Touched) -> *mut u8 {
        self.address.wrapping_add(touched.offset as usize) as *mut u8
    }

    fn reset(&self, buffer: usize) {
        // SAFETY: the pages are mapped, and hold every touched byte.
        unsafe {
            self.pages.iter().for_each(|run| (run.start as *mut u8).write_bytes(FILLER, run.len()));
            self.touched.iter().for_each(|byte| *self.byte(byte) = initial_byte(buffer, byte.offset));
        }
    }

    /// Compares the buffer with the reference's, and makes it ready for another run.
    pub fn check(&self, buffer: usize) -> Result<(), String> {
        for byte in self.touched {
            // SAFETY: as in `reset`.
            let found = unsafe { self.byte(byte).replace(FILLER) };
            if found != byte.after {
                return Err(format!("byte {} is {found:#x}, not {:#x}", byte.offset, byte.after));
            }
        }
        for page in self.pages.iter().flat_map(|run| run.clone().step_by(PAGE)) {
            // SAFETY: as in `reset`.
            if unsafe { *(page as *const [u8; PAGE]) } != [FILLER; PAGE] {
                return Err(format!("a stray store after byte {}", page.wrapping_sub(self.address) as i64));
            }
        }
        self.reset(buffer);
        Ok(())
    }
}

impl Drop for Guarded<'_> {
    fn drop(&mut self) {
        // SAFETY: the mapping is this buffer's own.
        unsafe { libc::munmap(self.mapping.start as *mut _, self.mapping.len()) };
    }
}

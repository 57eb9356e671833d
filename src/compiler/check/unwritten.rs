//! A group's reads of unwritten local memory, and the bytes that hold values made from them.
//!
//! [`super::taint`] follows those values outside memory.

use rustc_hash::FxHashMap;

/// A taint must fit in a guard's key. Later reads of a group are reported as the last of these.
const MOST_READS: usize = (1 << 20) - 1;

#[derive(Clone, Copy)]
pub struct Read {
    pub site: u32,
    pub item: u16,
    pub address: u64,
    pub bytes: u64,
}

/// Memory that does not outlast the group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Store {
    Local,
    /// That of work-group collectives.
    Scratch,
    /// A work-item's, with the variable if that is known.
    Private(u16, Option<usize>),
}

#[derive(Default)]
pub struct Unwritten {
    reads: Vec<Read>,
    /// The taint of each byte that has one.
    marks: FxHashMap<(Store, u64), u32>,
    /// For each work-item, the taints of the bytes that it is copying.
    pub carried: FxHashMap<u16, Vec<u32>>,
}

impl Unwritten {
    pub fn clear(&mut self) {
        self.reads.clear();
        self.marks.clear();
        self.carried.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.reads.is_empty()
    }

    /// Gives the read's taint.
    pub fn add(&mut self, read: Read) -> u32 {
        if self.reads.len() < MOST_READS {
            self.reads.push(read);
        }
        self.reads.len() as u32
    }

    pub fn read(&self, taint: u32) -> Read {
        self.reads[taint as usize - 1]
    }

    pub fn taint(&self, store: Store, address: u64) -> u32 {
        self.marks.get(&(store, address)).copied().unwrap_or(0)
    }

    pub fn mark(&mut self, store: Store, start: u64, taints: impl Iterator<Item = u32>) {
        for (address, taint) in (start..).zip(taints) {
            match taint {
                0 => self.marks.remove(&(store, address)),
                _ => self.marks.insert((store, address), taint),
            };
        }
    }
}

//! The memory behind buffers, images, SVM and USM.
//!
//! Small blocks come from the heap, zeroed. Large ones are mapped, with huge pages, and a few are kept
//! for reuse once freed, since faulting a page in costs more than filling it. Each context has its own
//! allocator, so old contents never reach another.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;

use super::{BASE_ALIGNMENT, Result, error, machine};

const SMALLEST_MAPPED: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;
const MAX_SPARE_BYTES: usize = 256 << 20;
/// Up to this much is kept even while blocks of other sizes are asked for, as programs often alternate.
const UNWANTED_SPARE_BYTES: usize = 48 << 20;
const MAX_SPARE_BLOCKS: usize = 32;
/// Successive blocks start at different offsets, so that `a[i]` and `b[i]` fall in different cache sets
/// and differ in their low 12 bits, by which processors guess that a load depends on a store.
const STAGGER: usize = 4096 + 9 * BASE_ALIGNMENT;
const STAGGER_STEPS: usize = 13;

#[derive(Default)]
pub struct Allocator {
    /// Freed mappings, the oldest first.
    spare: Mutex<VecDeque<Mapping>>,
    mapped: AtomicUsize,
}

pub struct Block {
    address: usize,
    source: Source,
}

enum Source {
    Heap(Layout),
    /// The mapping is taken out when the block is dropped.
    Mapped(Option<Mapping>, Arc<Allocator>),
}

struct Mapping {
    _pages: MmapMut,
    address: usize,
    size: usize,
}

impl Allocator {
    /// A block of `size` bytes, which is not zero. `align` is a power of two.
    pub fn allocate(self: &Arc<Self>, size: usize, align: usize) -> Result<Block> {
        let align = align.max(BASE_ALIGNMENT);
        let block = if size < SMALLEST_MAPPED { Block::on_heap(size, align) } else { self.mapped(size, align) };
        block.ok_or_else(|| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the system refused {size} bytes"))
    }

    fn mapped(self: &Arc<Self>, size: usize, align: usize) -> Option<Block> {
        let mapping = self.reuse(size, align).or_else(|| {
            let offset = self.mapped.fetch_add(1, Ordering::Relaxed) % STAGGER_STEPS * STAGGER;
            Mapping::new(size, align, offset).or_else(|| {
                self.spare.lock().clear();
                Mapping::new(size, align, offset)
            })
        })?;
        Some(Block { address: mapping.address, source: Source::Mapped(Some(mapping), self.clone()) })
    }

    /// A spare mapping that fits. If none does, as many bytes are given back as are about to be mapped, so
    /// that the spares add little to the process's peak.
    fn reuse(&self, size: usize, align: usize) -> Option<Mapping> {
        let mut spare = self.spare.lock();
        let fits = |old: &Mapping| (size..=size + size / 4).contains(&old.size) && old.address.is_multiple_of(align);
        if let Some(place) = spare.iter().rposition(fits) {
            return spare.remove(place);
        }
        let limit = total_size(&spare).saturating_sub(size).max(UNWANTED_SPARE_BYTES);
        trim(&mut spare, limit);
        None
    }

    fn keep(&self, mapping: Mapping) {
        let limit = MAX_SPARE_BYTES.min(machine::memory_size() as usize / 16);
        if mapping.size > limit {
            return;
        }
        let mut spare = self.spare.lock();
        spare.push_back(mapping);
        trim(&mut spare, limit);
    }
}

fn total_size(spare: &VecDeque<Mapping>) -> usize {
    spare.iter().map(|mapping| mapping.size).sum()
}

fn trim(spare: &mut VecDeque<Mapping>, limit: usize) {
    while spare.len() > MAX_SPARE_BLOCKS || total_size(spare) > limit {
        spare.pop_front();
    }
}

impl Mapping {
    fn new(size: usize, align: usize, offset: usize) -> Option<Mapping> {
        let offset = offset.next_multiple_of(align);
        // Huge pages cover the block to the nearest whole one. Pages that are never touched cost nothing.
        let huge = offset.checked_add(size)?.checked_add(HUGE_PAGE / 2)? / HUGE_PAGE * HUGE_PAGE;
        let boundary = align.max(if huge > 0 { HUGE_PAGE } else { 1 });
        let pages = MmapMut::map_anon(huge.max(offset + size).checked_add(boundary)?).ok()?;
        let first = pages.as_ptr() as usize;
        let start = first.next_multiple_of(boundary);
        if huge > 0 {
            // Only a hint: the kernel may have huge pages turned off.
            let _ = pages.advise_range(Advice::HugePage, start - first, huge);
        }
        Some(Mapping { _pages: pages, address: start + offset, size })
    }
}

impl Block {
    fn on_heap(size: usize, align: usize) -> Option<Block> {
        let layout = Layout::from_size_align(size.max(1), align).ok()?.pad_to_align();
        // SAFETY: the layout's size is not zero.
        let address = unsafe { alloc_zeroed(layout) } as usize;
        (address != 0).then(|| Block { address, source: Source::Heap(layout) })
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        match &mut self.source {
            // SAFETY: `on_heap` allocated this address with this layout.
            Source::Heap(layout) => unsafe { dealloc(self.address as *mut u8, *layout) },
            Source::Mapped(mapping, allocator) => mapping.take().into_iter().for_each(|freed| allocator.keep(freed)),
        }
    }
}

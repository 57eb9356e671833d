//! The compiled variants of one kernel, each good for the launches that its facts hold of.
//!
//! The first variant takes all that its launch offers as constant. Whatever a later launch changes is
//! left open from then on, so a kernel settles after a few, and never has more than a few dozen.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashSet;

use super::tuner::Tuner;
use crate::compiler::Error;
use crate::compiler::kernel::{Buffer, Facts, Kernel};
use crate::compiler::launch_block::{Word, header_word};
use crate::compiler::target::Generator;

/// From this many variants on, new ones take only the local size as constant.
const FEW: usize = 6;
/// From this many on, new ones take nothing as constant.
const MANY: usize = 24;

/// What one launch offers.
pub struct Offer<'a> {
    /// The launch block of each of its parts.
    pub blocks: &'a [&'a [u64]],
    pub has_small_range: bool,
    pub merges_groups: bool,
    pub group_items: u32,
    pub buffers: &'a [Buffer],
}

impl Offer<'_> {
    fn value(&self, word: Word) -> Option<u64> {
        let value = word.read(self.blocks[0]);
        self.blocks[1..].iter().all(|block| word.read(block) == value).then_some(value)
    }

    fn meets(&self, facts: &Facts) -> bool {
        let covers = |(wanted, given): (&Buffer, &Buffer)| {
            wanted.is_copied == given.is_copied
                && wanted.is_aligned <= given.is_aligned
                && wanted.is_small <= given.is_small
                && wanted.class.is_none_or(|_| wanted.class == given.class)
        };
        facts.has_small_range <= self.has_small_range
            && facts.merges_groups == self.merges_groups
            && facts.capacity >= self.group_items
            && facts.pins.iter().all(|&(word, value)| self.value(word) == Some(value))
            && facts.buffers.iter().zip(self.buffers).all(covers)
    }
}

#[derive(Default)]
pub struct Variants(RwLock<Known>);

#[derive(Default)]
struct Known {
    list: Vec<Arc<Tuner>>,
    /// The words that have been seen to change.
    open: FxHashSet<Word>,
}

impl Variants {
    pub fn newest(&self) -> Option<Arc<Tuner>> {
        self.0.read().list.last().cloned()
    }

    pub fn pick(&self, kernel: &Kernel, offer: &Offer, generator: Generator) -> Result<Arc<Tuner>, Error> {
        let find = |known: &Known| known.list.iter().find(|variant| offer.meets(&variant.facts)).cloned();
        if let Some(variant) = find(&self.0.read()) {
            return Ok(variant);
        }
        let mut known = self.0.write();
        if let Some(variant) = find(&known) {
            return Ok(variant);
        }
        let variant = Arc::new(Tuner::new(kernel, known.facts_for(kernel, offer), generator)?);
        known.list.push(variant.clone());
        Ok(variant)
    }
}

impl Known {
    fn facts_for(&mut self, kernel: &Kernel, offer: &Offer) -> Facts {
        let count = self.list.len();
        let local_sizes = [0, 1, 2].map(|dimension| header_word!(local_size, dimension));
        let enqueued_sizes = [0, 1, 2].map(|dimension| header_word!(enqueued_local_size, dimension));
        let seen_sizes = if offer.merges_groups { enqueued_sizes } else { local_sizes };
        // Launches that each outlast a compilation many times over are worth a variant each.
        let is_heavy = self.list.last().is_some_and(|last| last.is_heavy());
        if let Some(last) = self.list.last().filter(|_| !is_heavy) {
            self.open.extend(
                last.facts
                    .pins
                    .iter()
                    .filter(|&&(word, value)| offer.value(word) != Some(value))
                    .map(|&(word, _)| word),
            );
        }
        let is_wanted = |word: &&Word| {
            let is_shape = seen_sizes.contains(word) && kernel.traits.sees_groups
                || local_sizes.contains(word) && offer.value(**word) == Some(1);
            count < MANY && (is_shape || (!self.open.contains(word) && (count < FEW || is_heavy)))
        };
        let pins =
            kernel.pinnable.iter().filter(is_wanted).filter_map(|&word| Some((word, offer.value(word)?))).collect();
        let weaken = |buffer: &Buffer| {
            if count < MANY { *buffer } else { Buffer { is_copied: buffer.is_copied, ..Buffer::default() } }
        };
        let buffers = offer.buffers.iter().map(weaken).collect();
        let mut facts = Facts {
            pins,
            has_small_range: offer.has_small_range,
            merges_groups: offer.merges_groups,
            capacity: offer.group_items,
            buffers,
        };
        if local_sizes.iter().any(|&word| facts.pinned(word).is_none()) {
            facts.capacity = if kernel.traits.sees_groups && !offer.merges_groups {
                facts.capacity.next_power_of_two()
            } else {
                super::MAX_GROUP_SIZE as u32
            };
        }
        facts
    }
}

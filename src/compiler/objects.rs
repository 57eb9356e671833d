//! The pieces of memory that a kernel's code can name, and what a launch has told us of them.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;

use super::ir::{Global, Space};
use super::module::Module;

/// An offset into an object of at most this size fits 32 bits with room to spare.
pub const SMALL_OBJECT_BYTES: u64 = 1 << 30;

pub type Objects = PrimaryMap<Global, Object>;

#[derive(Clone)]
pub struct Object {
    pub space: Space,
    pub home: Home,
    /// Whether it is within [`SMALL_OBJECT_BYTES`].
    pub is_small: bool,
    /// Whether its address is a multiple of 16.
    pub is_aligned: bool,
    /// `Global` objects of different classes do not overlap.
    pub class: Option<u32>,
    /// Whether it is too large to stay in the cache.
    pub is_large: bool,
    /// The variable whose initial value it always holds.
    pub contents: Option<(Arc<Module>, Global)>,
}

/// Where an object's address comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// It is the launch block, of this size, which holds the arguments.
    LaunchBlock(u32),
    /// The launch block holds its address, at this offset.
    Pointer(u32),
    /// The launch block holds its distance from the middle of the arena, at this offset.
    LocalPointer(u32),
    /// This far from the middle of the thread's arena: `local` memory lies above, and private below.
    Arena(i64),
    /// Values that the whole group shares from region to region. They end up in registers.
    Cells,
    Fixed(u64),
}

impl Object {
    pub fn new(space: Space, home: Home) -> Object {
        let is_small = !matches!(home, Home::Pointer(_) | Home::Fixed(_));
        Object {
            space,
            home,
            is_small,
            is_aligned: matches!(home, Home::Arena(_) | Home::Fixed(_)),
            class: None,
            is_large: false,
            contents: None,
        }
    }

    /// The constant that these bytes always hold, if there is one.
    pub fn read(&self, offset: i64, size: u32) -> Option<u64> {
        let (module, global) = self.contents.as_ref()?;
        let (data, offset) = (&module.globals[*global], usize::try_from(offset).ok()?);
        let byte = |index: usize| u64::from(data.bytes.get(offset + index).copied().unwrap_or(0)) << (8 * index);
        Some((0..size as usize).map(byte).sum())
    }
}

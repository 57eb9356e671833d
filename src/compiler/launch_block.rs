//! The bytes through which a launch tells compiled code its shape and its arguments.
//!
//! The block starts with a [`Header`], and the arguments follow. To specialise a kernel is to pin some
//! of the block's words to the values that one launch gave them.

use super::ir::Type;

/// A launch whose groups differ in size is run in parts, each with groups of one size and its own header.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Header {
    pub local_size: [u64; 3],
    /// How many groups this part has.
    pub groups: [u64; 3],
    /// The global id of this part's first work-item.
    pub origin: [u64; 3],
    pub first_group: [u64; 3],
    pub global_size: [u64; 3],
    pub global_offset: [u64; 3],
    pub enqueued_local_size: [u64; 3],
    pub num_groups: [u64; 3],
    pub dimensions: u64,
    /// How far the arena reaches above and below its middle.
    pub local_bytes: u64,
    pub private_bytes: u64,
}

/// A number in the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word {
    pub offset: u32,
    pub ty: Type,
}

/// The word for a field of the header, in one dimension.
macro_rules! header_word {
    ($field:ident, $dimension:expr) => {
        $crate::compiler::launch_block::Word {
            offset: (std::mem::offset_of!($crate::compiler::launch_block::Header, $field) + 8 * $dimension as usize)
                as u32,
            ty: $crate::compiler::ir::Type::I64,
        }
    };
}
pub(crate) use header_word;

impl Word {
    pub fn read(self, block: &[u64]) -> u64 {
        let (index, shift) = (self.offset as usize / 8, self.offset % 8 * 8);
        let pair = u128::from(block[index]) | u128::from(block.get(index + 1).copied().unwrap_or(0)) << 64;
        (pair >> shift) as u64 & self.ty.ones()
    }
}

impl Header {
    pub const WORDS: usize = size_of::<Header>() / 8;
    /// The fields before the sizes of the arena, which depend on the compiled code.
    pub const PINNABLE_WORDS: u32 = std::mem::offset_of!(Header, local_bytes) as u32 / 8;

    pub fn read(block: &[u64]) -> Header {
        let words = *block.first_chunk().expect("a block starts with its header");
        // SAFETY: the header is `repr(C)` and holds nothing but `u64`s.
        unsafe { std::mem::transmute::<[u64; Header::WORDS], Header>(words) }
    }

    pub fn write(self, block: &mut [u64]) {
        // SAFETY: the header is `repr(C)` and holds nothing but `u64`s.
        block[..Header::WORDS].copy_from_slice(&unsafe { std::mem::transmute::<Header, [u64; Header::WORDS]>(self) });
    }
}

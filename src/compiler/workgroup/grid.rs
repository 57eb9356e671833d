//! The axes along which a group's work-items are walked.
//!
//! Axis 0 runs along a vector's lanes, and axis 1 across the rows of a tile. They are the source's
//! dimensions in some order, or else one flat axis over the whole group.

use crate::compiler::ir::{Binary, Builder, NoWrap, Op, Query, Type, Value};
use crate::compiler::kernel::Facts;
use crate::compiler::launch_block::header_word;

#[derive(Clone, Copy)]
pub struct Grid {
    /// The local size in each of the source's dimensions, where it is pinned.
    sizes: [Option<u32>; 3],
    /// The source's dimension along each axis, or `None` if the group is flat.
    order: Option<[u8; 3]>,
    /// The most work-items in a group.
    pub capacity: u32,
}

impl Grid {
    /// With `sub_group_size`, each sub-group must fill one vector. A vector should have `lanes` or more.
    pub fn new(facts: &Facts, lanes: u32, sub_group_size: Option<u32>) -> Grid {
        let sizes =
            [0, 1, 2].map(|dimension| facts.pinned(header_word!(local_size, dimension)).map(|size| size as u32));
        let is_line = sizes[1..] == [Some(1); 2];
        let has_good_rows = match sub_group_size {
            Some(width) => sizes[0].is_some_and(|size| size % width == 0),
            None => sizes.iter().any(|size| size.is_none_or(|size| size >= lanes)),
        };
        Grid { sizes, order: (is_line || has_good_rows).then_some([0, 1, 2]), capacity: facts.capacity }
    }

    pub fn is_flat(&self) -> bool {
        self.order.is_none()
    }

    /// Gives the last dimension a size, if it had only one work-item, and gives its axis. It is then no longer
    /// the source's, so the code may not ask for ids or sizes again.
    pub fn add_axis(&mut self, size: u32) -> Option<u8> {
        (self.order == Some([0, 1, 2]) && self.sizes[2] == Some(1)).then(|| {
            self.sizes[2] = Some(size);
            2
        })
    }

    /// Makes what was axis `axes[i]` into axis `i`.
    pub fn reordered(self, axes: [u8; 3]) -> Grid {
        Grid { order: self.order.map(|order| axes.map(|axis| order[axis as usize])), ..self }
    }

    pub fn known_size(&self, axis: u8) -> Option<u32> {
        match self.order {
            Some(order) => self.sizes[order[axis as usize] as usize],
            None if axis == 0 => self.sizes.into_iter().product(),
            None => Some(1),
        }
    }

    /// The most that the size along each axis can be.
    pub fn bounds(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.known_size(axis).unwrap_or(self.capacity))
    }

    pub fn size(&self, b: &mut Builder, axis: u8) -> Value {
        match self.order {
            Some(order) => self.source_size(b, order[axis as usize]),
            None if axis == 0 => self.items(b),
            None => b.int(Type::I32, 1),
        }
    }

    pub fn items(&self, b: &mut Builder) -> Value {
        (0..3).fold(b.int(Type::I32, 1), |product, dimension| {
            let size = self.source_size(b, dimension);
            b.binary_no_wrap(Binary::Mul, NoWrap::BOTH, product, size)
        })
    }

    pub fn id(&self, b: &mut Builder, axis: u8) -> Value {
        match self.known_size(axis) {
            Some(1) => b.int(Type::I32, 0),
            _ => b.emit(Op::Query(Query::LocalId, axis), Type::I32, &[]),
        }
    }

    /// Counts work-items in the order of the axes.
    pub fn linear_id(&self, b: &mut Builder) -> Value {
        (0..3).rev().fold(b.int(Type::I32, 0), |outer, axis| {
            let (size, id) = (self.size(b, axis), self.id(b, axis));
            let scaled = b.binary_no_wrap(Binary::Mul, NoWrap::BOTH, outer, size);
            b.binary_no_wrap(Binary::Add, NoWrap::BOTH, scaled, id)
        })
    }

    pub fn source_size(&self, b: &mut Builder, dimension: u8) -> Value {
        if let Some(size) = self.sizes[dimension as usize] {
            return b.int(Type::I32, size.into());
        }
        let size = b.emit(Op::Argument(header_word!(local_size, dimension).offset), Type::I32, &[]);
        b.binary_imm(Binary::UMin, size, self.capacity.into())
    }

    /// The local id in one of the source's dimensions. The axes are not reordered yet.
    pub fn source_id(&self, b: &mut Builder, dimension: u8) -> Value {
        if !self.is_flat() {
            return self.id(b, dimension);
        }
        let id = (0..dimension).fold(self.id(b, 0), |id, inner| {
            let size = self.source_size(b, inner);
            b.binary(Binary::UDiv, id, size)
        });
        let size = self.source_size(b, dimension);
        b.binary(Binary::URem, id, size)
    }
}

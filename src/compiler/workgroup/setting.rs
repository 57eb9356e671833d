//! What the passes share while they build one variant.

use std::cell::Cell;
use std::rc::Rc;

use super::grid::Grid;
use super::{Remarks, Tuning, Width, serial};
use crate::compiler::ir::{Global, Space, Type};
use crate::compiler::kernel::{Facts, Kernel};
use crate::compiler::objects::{Home, Object, Objects};
use crate::compiler::target::Generator;

/// What all the passes know of one variant, and what they lay out in its arena.
#[derive(Clone)]
pub struct Setting {
    pub objects: Objects,
    /// An object at the middle of the arena.
    pub arena: Global,
    pub grid: Grid,
    pub sub_group_size: u32,
    pub private_bytes: u64,
    pub alternatives: Vec<Tuning>,
    pub remarks: Option<Remarks>,
    pub generator: Generator,
    pub(super) tuning: Tuning,
    pub(super) has_sub_group_operations: bool,
    pub(super) has_components_in_lanes: bool,
    pub(super) may_wait: bool,
    pub(super) may_interchange: bool,
    pub(super) may_stream: bool,
    /// Whether some region had its interior set apart, though it is only a few vectors wide.
    pub(super) has_interior: Rc<Cell<bool>>,
    /// The most work-items in a tile.
    pub(super) max_tile: u32,
    /// Where in the arena vectors are taken apart.
    pub(super) scratch: i64,
}

impl Setting {
    pub fn new(kernel: &Kernel, facts: &Facts, mut objects: Objects, tuning: Tuning, generator: Generator) -> Setting {
        let has_sub_group_operations = kernel.traits.has_sub_group_operations;
        let sub_group = has_sub_group_operations.then_some(kernel.sub_group_size);
        let grid = Grid::new(facts, generator.lanes().min(Generator::Avx2.lanes()).into(), sub_group);
        let (generator, may_swap) = fitting_generator(generator, &grid, sub_group, tuning);
        Setting {
            arena: objects.push(Object::new(Space::Local, Home::Arena(0))),
            objects,
            grid,
            sub_group_size: kernel.sub_group_size,
            private_bytes: serial::SCRATCH_BYTES,
            alternatives: Vec::from_iter(may_swap.then_some(Tuning {
                swaps_generator: !tuning.swaps_generator,
                width: Width::default(),
                ..tuning
            })),
            remarks: None,
            generator,
            tuning,
            has_sub_group_operations,
            has_components_in_lanes: false,
            may_wait: kernel.traits.may_wait,
            may_interchange: false,
            may_stream: false,
            has_interior: Rc::default(),
            max_tile: (u32::from(generator.lanes()) * generator.vector_registers() / 2).max(Type::MAX_LANES.into()),
            scratch: -(serial::SCRATCH_BYTES as i64),
        }
    }

    /// Takes room below the middle of the arena.
    pub fn reserve(&mut self, size: u64, align: u64) -> Home {
        self.private_bytes =
            (self.private_bytes + size.min(1 << 48)).next_multiple_of(align.clamp(64, 4096)).min(1 << 48);
        Home::Arena(-(self.private_bytes as i64))
    }
}

/// Short rows and small sub-groups would leave half of AVX-512's lanes idle, so they go to AVX2. Also tells whether
/// the other of the two could be tried.
fn fitting_generator(best: Generator, grid: &Grid, sub_group: Option<u32>, tuning: Tuning) -> (Generator, bool) {
    let is_short = |length: u32| length <= Generator::Avx2.lanes().into();
    match best {
        Generator::Avx512 if sub_group.is_some_and(is_short) => (Generator::Avx2, false),
        Generator::Avx512 => {
            let has_short_rows = grid.bounds().into_iter().find(|&size| size > 1).is_none_or(is_short);
            (if has_short_rows != tuning.swaps_generator { Generator::Avx2 } else { best }, true)
        }
        _ => (best, false),
    }
}

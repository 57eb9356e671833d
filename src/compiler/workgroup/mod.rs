//! From one work-item's code to a function that runs work-groups, in vectors across their work-items.

mod axes;
mod bounds;
mod cost;
mod cuts;
mod deal;
mod defer;
mod distribute;
mod divergence;
mod fields;
mod flat;
mod grid;
mod guards;
mod interior;
mod isolate;
mod linearise;
mod memory;
mod plan;
mod private;
mod records;
mod regions;
mod remarks;
mod schedule;
mod serial;
mod shapes;
mod sites;
mod spread;
mod streams;
mod strips;
mod sub_groups;
mod tiles;
mod widen;

use std::cell::Cell;
use std::rc::Rc;

use divergence::Divergence;
use grid::Grid;
pub use remarks::{Remarks, Stretch};
use widen::Place;

use super::Error;
use super::ir::{Access, Binary, Builder, Condition, Function, Global, Layout, Op, Space, Type, Values};
use super::kernel::{Facts, Kernel};
use super::objects::{Home, Object, Objects, SMALL_OBJECT_BYTES};
use super::optimize::Body;
use super::optimize::loops::Parts;
use super::optimize::unroll::MAX_BARRIER_TRIPS;
use super::target::Generator;

/// Code may read this far beyond either end of what it uses of its arena.
pub const ARENA_PADDING: usize = 4096;
/// The most that a group's private arrays and saved values may take together.
const MAX_PRIVATE_BYTES: u64 = SMALL_OBJECT_BYTES;

/// Choices that change a kernel's speed, but never its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    width: Width,
    interchanges: bool,
    streams: bool,
    separates_interior: bool,
    /// Where there are both AVX2 and AVX-512: whether to take the one that the group's shape does not suggest.
    swaps_generator: bool,
    pub(super) unrolls_barriers: bool,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning {
            width: Width::default(),
            interchanges: true,
            streams: false,
            separates_interior: true,
            swaps_generator: false,
            unrolls_barriers: false,
        }
    }
}

/// Which tile to take, counted from the one that the cost model likes best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Width {
    /// How often to double the number of work-items, or to halve it if negative.
    doublings: i8,
    /// Whether to take the second best shape of that size.
    is_reshaped: bool,
    /// Whether to run one work-item at a time instead.
    is_single: bool,
}

impl Width {
    fn neighbours(self) -> [Width; 4] {
        let resized = |step: i8| Width { doublings: self.doublings + step, ..Width::default() };
        let single = Width { is_single: true, ..Width::default() };
        [resized(1), resized(-1), Width { is_reshaped: !self.is_reshaped, ..self }, single]
    }
}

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
    tuning: Tuning,
    has_sub_group_operations: bool,
    may_wait: bool,
    may_interchange: bool,
    may_stream: bool,
    /// Whether some region had its interior set apart, though it is only a few vectors wide.
    has_interior: Rc<Cell<bool>>,
    /// The most work-items in a tile.
    max_tile: u32,
    /// Where in the arena vectors are taken apart.
    scratch: i64,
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

/// AVX-512 has no vectors of eight lanes, so short rows and small sub-groups are left to AVX2. Also tells whether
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

/// The function that [`super::kernel::Entry`] describes.
pub fn build(body: Body, setting: &mut Setting) -> Result<Function, Error> {
    let (body, deferred) = defer::defer_atomics(body, setting);
    let mut body = spread::spread_loop(body, setting);
    let reordered = match deal::deal_loop(&body, setting) {
        Some((dealt, axis)) => axes::with_first_axis(&dealt, setting, axis),
        None => axes::choose_axes(&body, setting),
    };
    if let Some(reordered) = reordered {
        (body, setting.grid) = reordered;
    }
    let may_unroll = body
        .cfg
        .loops
        .keys()
        .map(|id| Parts::new(&body.function, &body.cfg, id))
        .any(|parts| parts.holds(|op| op == Op::Barrier) && parts.simulate(MAX_BARRIER_TRIPS, |_, _| {}).is_some());
    let body = distribute::distribute_loops(body, setting);
    let mut body = strips::strip_loops(body, setting);
    isolate::isolate_loops(&mut body, setting);
    streams::mark_streams(&mut body, setting);
    let divergence = Divergence::new(&body, [true; 3]);
    let mut cuts = cuts::cut(&divergence);
    private::place_slots(&mut cuts, setting);
    let regions = regions::separate(cuts, &divergence, setting);
    if setting.private_bytes > MAX_PRIVATE_BYTES {
        return Err(Error::Limit(format!(
            "a work-group of '{}' needs over {MAX_PRIVATE_BYTES} bytes of private memory",
            body.function.name
        )));
    }

    let mut b = Builder::new(Function::new(body.function.name.clone(), &[Type::I64; 6], &[]));
    let &[launch_block, arena, first_x, end_x, y, z] = b.params() else { unreachable!("it has six parameters") };
    let cells = b.new_slot(Layout { size: regions.cell_bytes, align: 8 });
    let (origin, mut widths) = ([b.int(Type::I64, 0); 3], Vec::new());
    let place = Place { setting, launch_block, arena, cells, group: [first_x, y, z], origin, inputs: &[] };
    deferred.iter().for_each(|atomic| atomic.start(&mut b, place));
    b.do_while(&[first_x], |b, x| {
        widths = schedule::emit_regions(b, &regions, Place { group: [x[0], y, z], ..place });
        let next = b.binary_imm(Binary::Add, x[0], 1);
        (Values::from_slice(&[next]), b.compare(Condition::ULt, next, end_x))
    });
    deferred.iter().for_each(|atomic| atomic.finish(&mut b, place));
    b.ret(&[]);

    let tuning = setting.tuning;
    setting.alternatives.extend(may_unroll.then_some(Tuning { unrolls_barriers: true, ..tuning }));
    setting.alternatives.extend(setting.may_stream.then_some(Tuning { streams: !tuning.streams, ..tuning }));
    setting.alternatives.extend(
        tuning
            .width
            .neighbours()
            .into_iter()
            .filter(|width| widths.contains(width))
            .map(|width| Tuning { width, ..tuning }),
    );
    setting.alternatives.extend(setting.has_interior.get().then_some(Tuning { separates_interior: false, ..tuning }));
    setting
        .alternatives
        .extend(setting.may_interchange.then_some(Tuning { interchanges: !tuning.interchanges, ..tuning }));
    Ok(read_arguments(
        Body::new(b.finish()).with_slots_promoted(&setting.objects).simplified().hoisted().folded().sunk(),
    ))
}

/// Arguments stay pure until now, so that they are hoisted and shared like constants.
fn read_arguments(body: Body) -> Function {
    let mut function = body.function;
    let launch_block = function.params()[0];
    for inst in function.values.values_mut() {
        if let Op::Argument(offset) = inst.op {
            (inst.op, inst.args) =
                (Op::Load(Access::plain(Space::Constant).at(offset as i32)), Values::from_slice(&[launch_block]));
        }
    }
    function
}

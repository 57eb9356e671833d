//! The memory that a launch may reach, and which part of it a pointer belongs to.

use std::borrow::Cow;
use std::ops::Range;

use cranelift_entity::EntityRef;

use super::{BOUNDS_BYTES, Checks};
use crate::compiler::Program;
use crate::compiler::inline::Inlined;
use crate::compiler::ir::Space;
use crate::compiler::module::KernelInfo;
use crate::compiler::objects::{Home, Object};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Permission {
    #[default]
    ReadWrite,
    ReadOnly,
    WriteOnly,
}

/// What a launch gives one argument. `local` memory is counted from the middle of the arena.
#[derive(Clone, Default)]
pub struct Binding {
    pub pointer: u64,
    /// All that the pointer may reach, unless it is null or points into the host's own memory.
    pub extent: Option<Range<u64>>,
    pub permission: Permission,
}

#[derive(Clone)]
pub(super) struct Region {
    pub name: Cow<'static, str>,
    pub space: Space,
    pub source: Source,
    /// What the kernel's offsets are added to. It is 0 for a private variable, whose place is not known.
    pub pointer: u64,
    pub extent: Option<Range<u64>>,
    pub permission: Permission,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    /// With the place of its pointer in the launch block.
    Argument {
        index: usize,
        offset: u32,
    },
    Variable,
}

/// The places in the launch block of an argument's distance into its region, and the room to read and write.
pub(super) fn bounds_words(bounds_offset: u32, argument: usize) -> [u32; 3] {
    [0, 8, 16].map(|field| bounds_offset + argument as u32 * BOUNDS_BYTES as u32 + field)
}

impl Region {
    pub fn new(name: impl Into<Cow<'static, str>>, space: Space, extent: Range<u64>) -> Region {
        let permission = if space == Space::Constant { Permission::ReadOnly } else { Permission::ReadWrite };
        let (name, pointer) = (name.into(), extent.start);
        Region { name, space, source: Source::Variable, pointer, extent: Some(extent), permission }
    }

    pub fn of_slot(size: u64) -> Region {
        Region::new("a private variable", Space::Private, 0..size)
    }

    pub fn of_objects(inlined: &Inlined, program: &Program, info: &KernelInfo) -> Vec<Region> {
        let region = |object: &Object| {
            let size = if let Home::LaunchBlock(size) = object.home { size.into() } else { 0 };
            Region::new("the arguments passed by value", object.space, 0..size)
        };
        let mut regions: Vec<Region> = inlined.objects.values().map(region).collect();
        for (&(module, variable), &object) in &inlined.variables {
            let data = &program.module(module).globals[variable];
            let start = match inlined.objects[object].home {
                Home::Fixed(address) => address,
                Home::Arena(distance) => distance as u64,
                _ => unreachable!("only an argument has such a home"),
            };
            let name = format!("{} variable{}", format!("{:?}", data.space).to_lowercase(), quoted(&data.name));
            regions[object.index()] = Region::new(name, data.space, start..start.saturating_add(data.layout.size));
        }
        for (index, (arg, object)) in info.args.iter().zip(&inlined.arg_objects).enumerate() {
            if let Some(object) = *object
                && let Home::Pointer(offset) | Home::LocalPointer(offset) = inlined.objects[object].home
            {
                let region = &mut regions[object.index()];
                region.name = format!("argument {index}{}", quoted(arg.name.as_deref().unwrap_or_default())).into();
                region.source = Source::Argument { index, offset };
            }
        }
        regions
    }

    /// How many bytes may be read, or written.
    pub fn room(&self, writes: bool) -> u64 {
        let forbidding = if writes { Permission::ReadOnly } else { Permission::WriteOnly };
        self.extent.as_ref().filter(|_| self.permission != forbidding).map_or(0, |extent| extent.end - extent.start)
    }

    pub fn holds(&self, address: u64, bytes: u64) -> bool {
        let extent = self.extent.as_ref();
        extent.is_some_and(|extent| (extent.start..=extent.end).contains(&address) && bytes <= extent.end - address)
    }

    /// Whether its extent is a range of addresses. One that starts at 0 is only a size.
    fn is_placed(&self) -> bool {
        self.extent.as_ref().is_some_and(|extent| extent.start != 0)
    }
}

/// A name with a space before it, or nothing if there is no name.
pub(super) fn quoted(name: &str) -> String {
    if name.is_empty() { String::new() } else { format!(" '{}'", name.escape_debug()) }
}

/// One launch's regions.
#[derive(Clone)]
pub struct Memory {
    pub(super) regions: Vec<Region>,
    /// The context's SVM and USM allocations, in order.
    allocations: std::sync::Arc<[Range<u64>]>,
}

impl Memory {
    /// Takes a binding for each argument.
    pub fn new(checks: &Checks, bindings: &[Binding], allocations: Vec<Range<u64>>) -> Memory {
        let mut regions = checks.regions.clone();
        for region in &mut regions {
            let Source::Argument { index, .. } = region.source else { continue };
            let Binding { pointer, extent, permission } = bindings[index].clone();
            (region.pointer, region.extent) = (pointer, extent);
            if region.space == Space::Global {
                region.permission = permission;
            }
        }
        Memory { regions, allocations: allocations.into() }
    }

    /// Fills in the words that the tests in line read.
    pub fn write_bounds(&self, checks: &Checks, block: &mut [u64]) {
        for region in &self.regions {
            let (Source::Argument { index, .. }, Some(extent)) = (region.source, &region.extent) else { continue };
            let values = [region.pointer - extent.start, region.room(false), region.room(true)];
            for (word, value) in bounds_words(checks.bounds_offset, index).into_iter().zip(values) {
                block[word as usize / 8] = value;
            }
        }
    }

    /// The regions as one thread has them, with the middle of its arena at `middle`.
    pub(super) fn in_arena(&self, middle: u64, private_bytes: u64) -> Memory {
        let mut memory = self.clone();
        for region in memory.regions.iter_mut().filter(|region| region.space == Space::Local) {
            region.pointer += middle;
            region.extent = region.extent.take().map(|extent| extent.start + middle..extent.end + middle);
        }
        // No variable lies just under the middle, so the first `local` pointer is not taken for this one's end.
        memory.regions.push(Region::new("private memory", Space::Private, middle - private_bytes..middle - 1));
        memory
    }

    /// The region that a pointer read from memory belongs to. It may point just past one region's end and at
    /// another's start, and buffers may overlap, so one that holds the access is preferred.
    pub(super) fn find(&self, pointer: u64, address: u64, bytes: u64, writes: bool) -> Option<Cow<'_, Region>> {
        let after = self.allocations.partition_point(|extent| extent.start <= pointer);
        let allocations = self.allocations[after.saturating_sub(2)..after].iter();
        let allocations =
            allocations.map(|extent| Cow::Owned(Region::new("an allocation", Space::Global, extent.clone())));
        let named = self.regions.iter().filter(|region| region.is_placed()).map(Cow::Borrowed);
        let candidates = named.chain(allocations).filter(|region| region.holds(pointer, 0));
        candidates
            .min_by_key(|region| (!region.holds(address, bytes), region.room(writes) == 0, !region.holds(pointer, 1)))
    }
}

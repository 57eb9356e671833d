//! Which object each address points into, and so which accesses may overlap.

use cranelift_entity::SecondaryMap;

use crate::compiler::ir::{AccessKind, Binary, Cfg, Function, Global, Op, Slot, Space, SubGroup, Value};
use crate::compiler::objects::Objects;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Root {
    /// Nothing has been seen to flow here yet.
    #[default]
    Unset,
    Object(Global),
    Slot(Slot),
    Unknown,
}

/// A set of disjoint parts of memory. Objects share a part when there are too many of them.
pub type Parts = u64;
const GLOBAL_PARTS: Parts = (1 << 24) - 1;
const LOCAL_PARTS: Parts = ((1 << 24) - 1) << 24;
const PRIVATE_PARTS: Parts = !0 << 48;

pub struct Alias<'a> {
    objects: &'a Objects,
    roots: SecondaryMap<Value, Root>,
}

impl<'a> Alias<'a> {
    pub fn new(function: &Function, cfg: &Cfg, objects: &'a Objects) -> Alias<'a> {
        let mut alias = Alias { objects, roots: SecondaryMap::new() };
        alias.roots.resize(function.values.len());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                for (index, &param) in function[block].params.iter().enumerate() {
                    let args = function.incoming(cfg, block).map(|(_, edge)| edge.args[index]);
                    let root = if block == Function::ENTRY { Root::Unknown } else { alias.meet(function, args) };
                    changed |= std::mem::replace(&mut alias.roots[param], root) != root && !cfg.loops.is_empty();
                }
                for &value in &function[block].insts {
                    let args = &function[value].args;
                    alias.roots[value] = match function[value].op {
                        Op::GlobalAddress(object) => Root::Object(object),
                        Op::SlotAddress(slot) => Root::Slot(slot),
                        Op::Binary(Binary::Offset, _) | Op::Index => alias.meet(function, [args[0]]),
                        Op::Select => alias.meet(function, [args[1], args[2]]),
                        _ => Root::Unknown,
                    };
                }
            }
        }
        alias
    }

    fn meet(&self, function: &Function, values: impl IntoIterator<Item = Value>) -> Root {
        let roots = values.into_iter().map(|value| function.bits(value).map_or(self.roots[value], |_| Root::Unknown));
        let known = roots.filter(|&root| root != Root::Unset);
        known.reduce(|a, b| if a == b { a } else { Root::Unknown }).unwrap_or_default()
    }

    pub fn root(&self, address: Value) -> Root {
        if self.roots[address] == Root::Unset { Root::Unknown } else { self.roots[address] }
    }

    /// The space that an address is in: its object's, or else the one that the source declared.
    pub fn space(&self, address: Value, declared: Space) -> Space {
        match self.root(address) {
            Root::Object(object) => self.objects[object].space,
            Root::Slot(_) => Space::Private,
            Root::Unset | Root::Unknown => declared,
        }
    }

    fn parts(&self, address: Value, declared: Space) -> Parts {
        match (self.root(address), self.space(address, declared)) {
            (_, Space::Constant) => 0,
            (Root::Object(object), Space::Global) => {
                self.objects[object].class.map_or(GLOBAL_PARTS, |class| 1 << (class % 24))
            }
            (Root::Object(object), Space::Local) => 1 << (24 + object.as_u32() % 24),
            (Root::Object(object), _) => 1 << (48 + object.as_u32() % 16),
            (Root::Slot(slot), _) => 1 << (48 + slot.as_u32() % 16),
            (_, Space::Global) => GLOBAL_PARTS,
            (_, Space::Local) => LOCAL_PARTS,
            // A producer may cast any pointer to a private one.
            (_, Space::Private | Space::Generic) => !0,
        }
    }

    /// What an instruction may change, or may let another work-item's changes show in.
    pub fn writes(&self, function: &Function, value: Value) -> Parts {
        let inst = &function[value];
        match inst.op {
            Op::Store(access) => self.parts(inst.args[0], access.space),
            Op::Atomic(_, space) => self.parts(inst.args[0], space) | GLOBAL_PARTS | LOCAL_PARTS,
            Op::Load(access) if access.kind == AccessKind::Volatile => !PRIVATE_PARTS,
            Op::Barrier | Op::Fence | Op::SubGroup(SubGroup::Barrier) => !PRIVATE_PARTS,
            Op::Set(_) => 0,
            op if op.has_effect() => !0,
            _ => 0,
        }
    }

    /// What an instruction may read or change.
    pub fn touches(&self, function: &Function, value: Value) -> Parts {
        let read = function[value].op.access().map_or(0, |access| self.parts(function[value].args[0], access.space));
        read | self.writes(function, value)
    }

    /// Whether the order of two instructions, of which one writes, can matter.
    pub fn may_overlap(&self, function: &Function, a: Value, b: Value) -> bool {
        self.touches(function, a) & self.touches(function, b) != 0
            && match (Place::of(function, a), Place::of(function, b)) {
                (Some(a), Some(b)) if a.address == b.address => a.start < b.end && b.start < a.end,
                _ => true,
            }
    }
}

/// The bytes that a plain load or store reaches, from an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: Value,
    pub start: i64,
    pub end: i64,
}

impl Place {
    pub fn of(function: &Function, value: Value) -> Option<Place> {
        let inst = &function[value];
        let (access, ty) = match inst.op {
            Op::Load(access) => (access, inst.ty),
            Op::Store(access) => (access, function.ty(inst.args[1])),
            _ => return None,
        };
        let start = i64::from(access.offset);
        (access.kind != AccessKind::Volatile).then_some(Place {
            address: inst.args[0],
            start,
            end: start + i64::from(ty.bytes()),
        })
    }
}

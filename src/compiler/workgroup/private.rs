//! Gives each work-item's private arrays their place in the arena.
//!
//! An array that is only indexed is interleaved, element by element, with those of the other work-items,
//! so that one index in every lane is one vector. It needs a copy for each work-item of the group only
//! if it lives from one region to another; otherwise one for each work-item of a tile will do.

use cranelift_entity::SecondaryMap;

use super::Setting;
use super::cuts::Cuts;
use crate::compiler::ir::{Binary, Builder, Cast, Function, Global, Op, Query, Slot, Space, Substitution, Type, Value};
use crate::compiler::objects::Object;
use crate::compiler::optimize::linear::{Linear, Reading};
use crate::compiler::optimize::offsets_of;
use crate::compiler::optimize::slots::{accessed_type, visit_slot_uses};

/// Work-items with more private memory than this run one at a time, to keep the arena small.
const MAX_VECTORISED_BYTES: u64 = 256 << 10;

#[derive(Clone, Default)]
struct Usage {
    /// The size of every access, while they are all alike and aligned.
    element: Option<u32>,
    is_irregular: bool,
    regions: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Placement {
    object: Global,
    /// The size of an element if they are interleaved.
    element: Option<u32>,
    /// The distance between work-items if they are not.
    size: u64,
    is_kept: bool,
}

pub fn place_slots(cuts: &mut Cuts, setting: &mut Setting) {
    if cuts.body.function.slots.is_empty() {
        return;
    }
    let (function, cfg) = (&cuts.body.function, &cuts.body.cfg);
    let usages = find_usages(cuts, setting);
    let total = function.slots.values().fold(0u64, |total, layout| total.saturating_add(layout.size));
    if total > MAX_VECTORISED_BYTES {
        setting.max_tile = if setting.has_sub_group_operations { setting.sub_group_size } else { 1 };
    }
    let mut placements = SecondaryMap::<Slot, Option<Placement>>::new();
    for (slot, layout) in &function.slots {
        let usage = &usages[slot];
        let is_kept = cuts.heads.len() > 1
            && (usage.is_irregular
                || usage.regions.is_some_and(|(first, last)| first != last || cfg.depth(cuts.heads[first]) > 0));
        let size = layout.size.min(1 << 40).next_multiple_of(layout.align.max(8));
        let copies = if is_kept { pitch(setting) } else { setting.max_tile.into() };
        let home = setting.reserve(size * copies, layout.align);
        let object = setting.objects.push(Object::new(Space::Private, home));
        placements[slot] =
            Some(Placement { object, element: usage.element.filter(|_| !usage.is_irregular), size, is_kept });
    }

    let mut b = Builder::new(std::mem::replace(&mut cuts.body.function, Function::new("", &[], &[])));
    let mut substitution = Substitution::default();
    for &block in &cuts.body.cfg.order {
        b.switch_to(block);
        for value in std::mem::take(&mut b[block].insts) {
            let placement =
                |b: &Builder, base: Value| if let Op::SlotAddress(slot) = b[base].op { placements[slot] } else { None };
            if let Some(placement) = placement(&b, value) {
                let (base, item) =
                    (b.emit(Op::GlobalAddress(placement.object), Type::PTR, &[]), item(&mut b, placement, setting));
                let item = b.cast(Cast::SignExtend, Type::I64, item);
                let offset = b.binary_imm(Binary::Mul, item, placement.size as i64);
                substitution.insert(value, b.offset(base, offset));
            } else if b[value].op.access().is_some()
                && let Some(placement @ Placement { element: Some(element), .. }) =
                    placement(&b, offsets_of(&b, b[value].args[0]).0)
            {
                interleave(&mut b, value, placement, element, setting);
            }
            b[block].insts.push(value);
        }
    }
    cuts.body.function = b.finish();
    substitution.apply(&mut cuts.body.function, &cuts.body.cfg.order);
    cuts.body.function.slots.clear();
    cuts.body.sweep();
}

/// How many copies of a kept array there are. A power of two would put one element of all in one cache set.
fn pitch(setting: &Setting) -> u64 {
    let capacity = u64::from(setting.grid.capacity);
    if capacity % 64 == 0 { capacity + 16 } else { capacity }
}

fn item(b: &mut Builder, placement: Placement, setting: &Setting) -> Value {
    if placement.is_kept { setting.grid.linear_id(b) } else { b.emit(Op::Query(Query::TileId, 0), Type::I32, &[]) }
}

fn interleave(b: &mut Builder, access: Value, placement: Placement, element: u32, setting: &Setting) {
    let (Op::Load(how) | Op::Store(how)) = b[access].op else { return };
    let copies = match placement.is_kept {
        true => b.constant(Type::I32, pitch(setting)),
        false => b.emit(Op::Query(Query::TileSize, 0), Type::I32, &[]),
    };
    let item = item(b, placement, setting);
    let mut index = b.binary_imm(Binary::Mul, item, element.into());
    let displacement = b.int(Type::I32, how.offset.into());
    for offset in offsets_of(b, b[access].args[0]).1.into_iter().chain([displacement]) {
        let offset = b.cast(Cast::Truncate, Type::I32, offset);
        let spread = b.binary(Binary::Mul, offset, copies);
        index = b.binary(Binary::Add, index, spread);
    }
    let base = b.emit(Op::GlobalAddress(placement.object), Type::PTR, &[]);
    b[access].args[0] = b.emit(Op::Index, Type::PTR, &[base, index]);
    b[access].op = if let Op::Load(_) = b[access].op { Op::Load(how.at(0)) } else { Op::Store(how.at(0)) };
}

fn find_usages(cuts: &Cuts, setting: &Setting) -> SecondaryMap<Slot, Usage> {
    let (function, cfg) = (&cuts.body.function, &cuts.body.cfg);
    let (homes, mut usages) = (function.homes(cfg), SecondaryMap::<Slot, Usage>::new());
    visit_slot_uses(function, cfg, &cuts.body.alias(&setting.objects), |slot, user| {
        let usage = &mut usages[slot];
        let Some((access, how)) = user
            .filter(|&(_, position)| position == 0)
            .and_then(|(value, _)| Some((value, function[value].op.access()?)))
        else {
            usage.is_irregular = true;
            return;
        };
        let (size, (base, offsets)) =
            (accessed_type(function, access).bytes(), offsets_of(function, function[access].args[0]));
        let mut offset = Linear { constant: how.offset.into(), ..Linear::default() };
        offsets.iter().for_each(|&part| offset.add_value(function, part, Reading::Low, 1));
        usage.is_irregular |= !offset.is_multiple_of(size.into())
            || function[base].op != Op::SlotAddress(slot)
            || *usage.element.get_or_insert(size) != size;
        let region = cuts.region_of[homes[access]];
        usage.regions =
            Some(usage.regions.map_or((region, region), |(first, last)| (first.min(region), last.max(region))));
    });
    usages
}

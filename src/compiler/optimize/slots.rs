//! Turns private variables in memory into plain values, where every access to one is at a known place.

use cranelift_entity::SecondaryMap;

use super::alias::{Alias, Root};
use crate::compiler::ir::{Binary, Builder, Cast, Cfg, Function, Op, Slot, Type, Value, Variable, rewrite};

/// The slot and offset of an address that is a constant distance into one.
pub fn fixed_place(function: &Function, address: Value) -> Option<(Slot, i64)> {
    let (base, offset) = function.as_binary_imm(address, Binary::Offset).unwrap_or((address, 0));
    if let Op::SlotAddress(slot) = function[base].op { Some((slot, offset)) } else { None }
}

/// The type that a load gives or a store takes.
pub fn accessed_type(function: &Function, access: Value) -> Type {
    function.ty(if let Op::Store(_) = function[access].op { function[access].args[1] } else { access })
}

/// Calls `visit` with each use of an address in a slot, but for its use in making another by an offset:
/// with the instruction and the argument's position, or `None` for a terminator.
pub fn visit_slot_uses(
    function: &Function,
    cfg: &Cfg,
    alias: &Alias,
    mut visit: impl FnMut(Slot, Option<(Value, usize)>),
) {
    for &block in &cfg.order {
        for &value in &function[block].insts {
            let is_offset = matches!(function[value].op, Op::Binary(Binary::Offset, _) | Op::Index);
            for (position, &arg) in function[value].args.iter().enumerate().skip(is_offset.into()) {
                if let Root::Slot(slot) = alias.root(arg) {
                    visit(slot, Some((value, position)));
                }
            }
        }
        for value in function[block].terminator.uses() {
            if let Root::Slot(slot) = alias.root(value) {
                visit(slot, None);
            }
        }
    }
}

/// A stretch of a slot that every access covers wholly or not at all.
#[derive(Clone)]
struct Cell {
    start: i64,
    ty: Type,
    variable: Option<Variable>,
}

/// Gives the function with variables in place of such slots, if it has any.
pub fn promote_slots(function: &Function, cfg: &Cfg, alias: &Alias) -> Option<Function> {
    let mut accesses = SecondaryMap::<Slot, Vec<(i64, Type)>>::new();
    let mut stays = SecondaryMap::<Slot, bool>::new();
    let place = |access: Value| {
        let (slot, offset) = fixed_place(function, function[access].args[0])?;
        let offset = offset.checked_add(function[access].op.access()?.offset.into())?;
        (0..function.slots[slot].size as i64).contains(&offset).then_some((slot, offset))
    };
    visit_slot_uses(function, cfg, alias, |slot, user| match user.filter(|&(_, position)| position == 0) {
        Some((access, _)) if let Some((_, offset)) = place(access) => {
            accesses[slot].push((offset, accessed_type(function, access)))
        }
        _ => stays[slot] = true,
    });
    let mut cells = SecondaryMap::<Slot, Vec<Cell>>::new();
    for slot in function.slots.keys().filter(|&slot| !stays[slot]) {
        cells[slot] = cut_into_cells(&mut accesses[slot]);
    }
    cells.values().any(|cells| !cells.is_empty()).then(|| {
        rewrite(function, cfg, |copier, b, value| {
            function[value].op.access()?;
            let (slot, offset) = place(value).filter(|&(slot, _)| !stays[slot])?;
            let (ty, cells) = (accessed_type(function, value), &mut cells[slot]);
            let [first, end] =
                [offset, offset + i64::from(ty.bytes())].map(|at| cells.partition_point(|cell| cell.start < at));
            let stored = function[value].args.get(1).map(|&stored| copier.value(b, stored));
            Some(access_cells(b, &mut cells[first..end], ty, stored))
        })
    })
}

fn cut_into_cells(accesses: &mut Vec<(i64, Type)>) -> Vec<Cell> {
    accesses.sort_unstable();
    accesses.dedup();
    let mut edges: Vec<i64> = accesses.iter().flat_map(|&(start, ty)| [start, start + i64::from(ty.bytes())]).collect();
    edges.sort_unstable();
    edges.dedup();
    let mut cells = Vec::new();
    for pair in edges.windows(2) {
        let mut start = pair[0];
        // No access is longer than eight bytes, so a longer stretch is a gap.
        while start < pair[1] && pair[1] - start <= 8 {
            let bits = 8 << (pair[1] - start).ilog2();
            let here = &accesses[accesses.partition_point(|&(at, _)| at < start)..];
            let used = here
                .iter()
                .take_while(|&&(at, _)| at == start)
                .map(|&(_, ty)| ty)
                .filter(|ty| ty.bits() == bits)
                .last();
            cells.push(Cell { start, ty: used.or(Type::int(bits)).expect("it is a power of two"), variable: None });
            start += i64::from(bits / 8);
        }
    }
    cells
}

/// Reads the cells as one value of type `ty`, or writes `stored` across them.
fn access_cells(b: &mut Builder, cells: &mut [Cell], ty: Type, stored: Option<Value>) -> Value {
    let (origin, mut whole) = (cells[0].start, b.int(ty.as_int(), 0));
    for cell in cells {
        let variable = *cell.variable.get_or_insert_with(|| b.new_variable(cell.ty));
        let shift = 8 * (cell.start - origin);
        if let Some(stored) = stored {
            let bits = b.cast(Cast::Bits, ty.as_int(), stored);
            let shifted = b.binary_imm(Binary::UShr, bits, shift);
            let part = b.resize(cell.ty.as_int(), shifted, false);
            let part = b.cast(Cast::Bits, cell.ty, part);
            b.set(variable, part);
        } else {
            let part = b.get(variable);
            let bits = b.cast(Cast::Bits, cell.ty.as_int(), part);
            let widened = b.resize(ty.as_int(), bits, false);
            let shifted = b.binary_imm(Binary::Shl, widened, shift);
            whole = b.binary(Binary::Or, whole, shifted);
        }
    }
    b.cast(Cast::Bits, ty, whole)
}

//! Turns copies and fills of memory into loads and stores, cut where the program's own accesses cut them.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::alias::{Alias, Root};
use super::slots::{accessed_type, fixed_place, visit_slot_uses};
use crate::compiler::ir::{
    Access, Binary, Builder, Cast, Cfg, Function, Op, Slot, Space, Type, Value, Values, rewrite,
};

/// A longer copy or fill becomes a loop or a call.
const MAX_UNROLLED_BYTES: i64 = 1024;

pub fn expand_copies(function: &Function, cfg: &Cfg, alias: &Alias) -> Option<Function> {
    let is_bulk = |&value: &Value| matches!(function[value].op, Op::CopyMemory | Op::FillMemory);
    let bulk: Vec<Value> = function.insts(&cfg.order).filter(is_bulk).collect();
    if bulk.is_empty() {
        return None;
    }
    let originals = read_only_copies(function, cfg, alias);
    let mut fields = Fields::new(function, cfg, alias);
    // A field's type spreads along chains of copies in both directions.
    for &copy in bulk.iter().chain(bulk.iter().rev()) {
        fields.cut(copy);
    }
    Some(rewrite(function, cfg, |copier, b, value| {
        let inst = &function[value];
        if let Op::SlotAddress(slot) = inst.op {
            let (object, offset) = originals[slot]?;
            let base = b.emit(object, Type::PTR, &[]);
            return Some(b.offset_imm(base, offset));
        }
        if !is_bulk(&value) {
            return None;
        }
        let args = copier.args(b, value);
        let slot = |address: Value| if let Root::Slot(slot) = alias.root(address) { Some(slot) } else { None };
        let array =
            slot(inst.args[0]).or(slot(inst.args[1])).filter(|_| alias.root(inst.args[0]) != alias.root(inst.args[1]));
        let element = array.and_then(|slot| fields.elements[slot]).unwrap_or(Type::I32);
        let step = i64::from(element.bytes());
        if slot(inst.args[0]).is_some_and(|slot| originals[slot].is_some()) {
        } else if let Some(pieces) = fields.cut(value) {
            transfer(b, inst.op, [args[0], args[1]], &pieces);
        } else if array.is_some() && b.signed(args[2]).is_some_and(|bytes| bytes % step == 0) {
            let [zero, step] = [0, step].map(|number| b.int(Type::I64, number));
            b.for_range(zero, args[2], step, |b, offset| {
                let from = if inst.op == Op::CopyMemory { b.offset(args[1], offset) } else { args[1] };
                let to = b.offset(args[0], offset);
                transfer(b, inst.op, [to, from], &[(0, element)]);
            });
        } else {
            let source = b.resize(Type::I64, args[1], false);
            b.call_host(if inst.op == Op::CopyMemory { copy } else { fill }, false, &[args[0], source, args[2]]);
        }
        Some(args[0])
    }))
}

/// For each slot that is only ever a whole copy of constant memory, the address that it was copied from.
fn read_only_copies(function: &Function, cfg: &Cfg, alias: &Alias) -> SecondaryMap<Slot, Option<(Op, i64)>> {
    let mut originals = SecondaryMap::new();
    let mut is_written = SecondaryMap::<Slot, bool>::new();
    visit_slot_uses(function, cfg, alias, |slot, user| {
        let original = match user.map(|(value, position)| (&function[value], position)) {
            Some((inst, position)) if matches!((inst.op, position), (Op::Load(_), 0) | (Op::CopyMemory, 1)) => return,
            Some((inst, 0))
                if inst.op == Op::CopyMemory && function.bits(inst.args[2]) == Some(function.slots[slot].size) =>
            {
                let (base, offset) = function.as_binary_imm(inst.args[1], Binary::Offset).unwrap_or((inst.args[1], 0));
                let is_constant = matches!(function[base].op, Op::GlobalAddress(_))
                    && alias.space(base, Space::Generic) == Space::Constant;
                is_constant.then_some((function[base].op, offset))
            }
            _ => None,
        };
        originals[slot] = original.filter(|_| !is_written[slot]);
        is_written[slot] = true;
    });
    originals
}

/// The types that the program reads and writes in its slots.
struct Fields<'a> {
    function: &'a Function,
    alias: &'a Alias<'a>,
    at: FxHashMap<(Slot, i64), Type>,
    /// What is accessed at a place that is not fixed.
    elements: SecondaryMap<Slot, Option<Type>>,
}

impl<'a> Fields<'a> {
    fn new(function: &'a Function, cfg: &Cfg, alias: &'a Alias) -> Fields<'a> {
        let mut fields = Fields { function, alias, at: FxHashMap::default(), elements: SecondaryMap::new() };
        for value in function.insts(&cfg.order) {
            let (Some(access), ty) = (function[value].op.access(), accessed_type(function, value)) else { continue };
            let address = function[value].args[0];
            match (fixed_place(function, address), alias.root(address)) {
                (Some((slot, offset)), _) => {
                    fields.at.insert((slot, offset.wrapping_add(access.offset.into())), ty);
                }
                (None, Root::Slot(slot)) => fields.elements[slot] = Some(ty),
                _ => {}
            }
        }
        fields
    }

    /// The offset and type of each piece of a short copy or fill.
    fn cut(&mut self, bulk: Value) -> Option<Vec<(i64, Type)>> {
        let args = &self.function[bulk].args;
        let bytes = self.function.signed(args[2]).filter(|bytes| (0..=MAX_UNROLLED_BYTES).contains(bytes))?;
        let places: Vec<(Slot, i64)> =
            args[..2].iter().filter_map(|&address| fixed_place(self.function, address)).collect();
        let element = args[..2].iter().find_map(|&address| match self.alias.root(address) {
            Root::Slot(slot) => self.elements[slot],
            _ => None,
        });
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < bytes {
            let known = |offset: i64| {
                places.iter().find_map(|&(slot, start)| self.at.get(&(slot, start.wrapping_add(offset))).copied())
            };
            let fits = |ty: &Type| offset + i64::from(ty.bytes()) <= bytes;
            let is_clear = |ty: &Type| {
                fits(ty)
                    && offset % i64::from(ty.bytes()) == 0
                    && (1..ty.bytes()).all(|byte| known(offset + i64::from(byte)).is_none())
            };
            let field = known(offset).or(element).filter(fits);
            let ty = field.or([Type::I32, Type::I16].into_iter().find(is_clear)).unwrap_or(Type::I8);
            for &(slot, start) in places.iter().filter(|_| field.is_some()) {
                self.at.entry((slot, start.wrapping_add(offset))).or_insert(ty);
            }
            pieces.push((offset, ty));
            offset += i64::from(ty.bytes());
        }
        Some(pieces)
    }
}

/// Reads every piece before it writes any, since the two ranges may overlap.
fn transfer(b: &mut Builder, op: Op, [to, source]: [Value; 2], pieces: &[(i64, Type)]) {
    let access = |offset: i64| Access::plain(Space::Generic).at(offset as i32);
    let read = |&(offset, ty): &(i64, Type)| {
        if op == Op::CopyMemory {
            return b.load(ty, source, access(offset));
        }
        let byte = b.resize(ty.as_int(), source, false);
        let repeated = b.binary_imm(Binary::Mul, byte, 0x0101_0101_0101_0101);
        b.cast(Cast::Bits, ty, repeated)
    };
    let values: Values = pieces.iter().map(read).collect();
    pieces.iter().zip(values).for_each(|(&(offset, _), value)| b.store(to, value, access(offset)));
}

extern "C" fn copy(to: u64, from: u64, bytes: u64, _: u64) -> u64 {
    // SAFETY: the kernel asked for this copy, and answers for its addresses as it does for any access.
    unsafe { libc::memmove(to as *mut _, from as *const _, bytes as usize) as u64 }
}

extern "C" fn fill(to: u64, byte: u64, bytes: u64, _: u64) -> u64 {
    // SAFETY: as for `copy`.
    unsafe { libc::memset(to as *mut _, byte as i32, bytes as usize) as u64 }
}

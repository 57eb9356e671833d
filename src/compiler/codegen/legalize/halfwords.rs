//! Keeps in 16-bit lanes the arithmetic that starts at narrow loads and ends at narrow stores.
//!
//! C does such arithmetic in `int`, but sums, products and bitwise operations are right modulo 2^16 at any width,
//! and the rest are right where their arguments are known to fit. A whole web of values is kept so, or none of it.
//! A mask is a lane of all ones.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::{Legalizer, Parts};
use crate::compiler::ir::Binary::{self, Add, And, Mul, Or, SMax, SMin, SShr, Shl, Sub, UMax, UMin, UShr, Xor};
use crate::compiler::ir::{Access, Cast, Cfg, Condition, Function, Op, Type, Unary, Value};

/// The least and greatest that some integer can be. It is congruent to a value in that value's own width, and to its
/// lane in 16 bits.
type Range = [i64; 2];

const UNKNOWN: Range = [i32::MIN as i64, i32::MAX as i64];

fn range_of_type(bits: u32, signed: bool) -> Range {
    if signed { [-1 << (bits - 1), (1 << (bits - 1)) - 1] } else { [0, (1 << bits) - 1] }
}

fn fits([low, high]: Range, bits: u32, signed: bool) -> bool {
    let [least, greatest] = range_of_type(bits, signed);
    least <= low && high <= greatest
}

fn spanning(numbers: impl IntoIterator<Item = i64>) -> Range {
    numbers.into_iter().fold([i64::MAX, i64::MIN], |[low, high], number| [low.min(number), high.max(number)])
}

fn is_signed(op: Op) -> bool {
    use Condition::{Eq, Ne, SLe, SLt};
    matches!(
        op,
        Op::Binary(SMin | SMax | SShr, _)
            | Op::Unary(_)
            | Op::Compare(Eq | Ne | SLt | SLe)
            | Op::Cast(Cast::SignExtend)
    )
}

/// Whether a value is made anew wherever it is used, and so belongs to no web.
fn is_leaf(function: &Function, value: Value) -> bool {
    !function.ty(value).is_vector() || function[value].op.is_constant() || function[value].op == Op::Splat
}

#[derive(Default)]
pub(super) struct Halfwords {
    ranges: SecondaryMap<Value, Option<Range>>,
    /// Each web is a tree, whose root says whether it must stay in 32 bits.
    parents: SecondaryMap<Value, PackedOption<Value>>,
    is_spoilt: SecondaryMap<Value, bool>,
}

impl Halfwords {
    /// A register has this many 16-bit `lanes`.
    pub(super) fn find(function: &Function, cfg: &Cfg, lanes: u8) -> Option<Halfwords> {
        let is_narrow = |ty: Type| ty.is_int() && ty.bits() < 32 && ty.lanes >= lanes;
        let is_end = |value: Value| {
            matches!(function[value].op, Op::Store(_)) && is_narrow(function.ty(function[value].args[1]))
        };
        function.insts(&cfg.order).find(|&value| is_end(value))?;
        let mut this = Halfwords::default();
        for &block in &cfg.order {
            for &value in &function[block].insts {
                let (inst, is_masked) = (&function[value], function.mask(value).is_some());
                this.ranges[value] = this.compute_range(function, value);
                this.is_spoilt[value] = match inst.op {
                    Op::Load(_) => is_masked || !is_narrow(inst.ty),
                    Op::Store(_) => is_masked || !is_end(value),
                    _ => this.ranges[value].is_none() || inst.ty.lanes < lanes || inst.op == Op::Splat,
                };
                inst.args.iter().filter(|&&arg| !is_leaf(function, arg)).for_each(|&arg| this.join(arg, value));
            }
            for value in function[block].terminator.uses().chain(function[block].params.iter().copied()) {
                let root = this.root(value);
                this.is_spoilt[root] = true;
            }
        }
        Some(this)
    }

    fn root(&mut self, mut value: Value) -> Value {
        while let Some(parent) = self.parents[value].expand() {
            let above = self.parents[parent].expand().unwrap_or(parent);
            (self.parents[value], value) = (above.into(), above);
        }
        value
    }

    fn join(&mut self, a: Value, b: Value) {
        let [a, b] = [a, b].map(|value| self.root(value));
        if a != b {
            self.parents[b] = a.into();
            self.is_spoilt[a] |= self.is_spoilt[b];
        }
    }

    pub(super) fn holds(&mut self, value: Value) -> bool {
        let root = self.root(value);
        !self.is_spoilt[root]
    }

    fn range(&self, function: &Function, value: Value) -> Range {
        if function.ty(value).is_bool() {
            return [-1, 0];
        }
        function
            .signed(value)
            .map(|number| [number; 2])
            .or(self.ranges[value])
            .filter(|&range| fits(range, 32, true))
            .unwrap_or(UNKNOWN)
    }

    /// The range of a value as an operation reads it, once a narrow one is extended.
    fn read(&self, function: &Function, value: Value, signed: bool) -> Range {
        let (range, bits) = (self.range(function, value), function.ty(value).bits());
        if fits(range, bits, signed) { range } else { range_of_type(bits, signed) }
    }

    /// The ranges of an instruction's first and last arguments. A uniform side of a comparison can be limited to
    /// just beyond the other side's range.
    fn operands(&self, function: &Function, value: Value) -> [Range; 2] {
        let inst = &function[value];
        let args = [inst.args[0], inst.args[inst.args.len() - 1]];
        let mut ranges = args.map(|arg| self.read(function, arg, is_signed(inst.op)));
        if let Some(side) = limited_side(function, value) {
            ranges[side] = [ranges[1 - side][0] - 1, ranges[1 - side][1] + 1];
        }
        ranges
    }

    /// `None` for an instruction that 16 bits cannot do.
    fn compute_range(&self, function: &Function, value: Value) -> Option<Range> {
        let inst = &function[value];
        let is_small = |ty: Type| ty.is_bool() || ty.is_int() && ty.bits() <= 32;
        if let Op::Load(_) = inst.op {
            return (inst.ty.bits() == 8).then(|| range_of_type(8, false));
        }
        if inst.args.is_empty() || !is_small(inst.ty) || !inst.args.iter().all(|&arg| is_small(function.ty(arg))) {
            return None;
        }
        let [a, b] = [0, inst.args.len() - 1].map(|position| self.range(function, inst.args[position]));
        let [x, y] = self.operands(function, value);
        let both_fit = [true, false].into_iter().any(|signed| fits(x, 16, signed) && fits(y, 16, signed));
        let count = inst
            .args
            .get(1)
            .and_then(|&count| function.bits(count))
            .filter(|&count| count < inst.ty.bits().min(16).into());
        Some(match inst.op {
            Op::Splat if inst.ty.bits() == 8 => self.read(function, inst.args[0], false),
            Op::Splat | Op::Cast(Cast::Truncate) => a,
            Op::Cast(Cast::SignExtend | Cast::ZeroExtend) => x,
            Op::Binary(Add, _) => [a[0] + b[0], a[1] + b[1]],
            Op::Binary(Sub, _) => [a[0] - b[1], a[1] - b[0]],
            Op::Binary(Mul, _) => spanning(a.into_iter().flat_map(|a| b.map(|b| a * b))),
            Op::Binary(Shl, _) => [a[0] << count?, a[1] << count?],
            Op::Binary(And, _) if a[0] >= 0 || b[0] >= 0 => {
                [0, [a, b].iter().filter(|range| range[0] >= 0).map(|range| range[1]).min()?]
            }
            Op::Binary(And | Or | Xor, _) => {
                let [low, high] = spanning([a, b].concat());
                let power = ((-low).max(high + 1) as u64).next_power_of_two() as i64;
                [if low < 0 { -power } else { 0 }, power - 1]
            }
            Op::Binary(SShr | UShr, _) if both_fit => [x[0] >> count?, x[1] >> count?],
            Op::Binary(SMin | UMin, _) if both_fit => [x[0].min(y[0]), x[1].min(y[1])],
            Op::Binary(SMax | UMax, _) if both_fit => [x[0].max(y[0]), x[1].max(y[1])],
            Op::Unary(Unary::Abs) if fits(x, 16, true) => [0, x[1].max(-x[0])],
            Op::Compare(_) if fits([x[0] - y[1] - 1, x[1] - y[0]], 16, true) => [-1, 0],
            Op::Select if function.ty(inst.args[0]).is_vector() => {
                spanning([self.range(function, inst.args[1]), b].concat())
            }
            _ => return None,
        })
    }
}

/// The side of a signed comparison of `I32`s that is the same in every lane.
fn limited_side(function: &Function, value: Value) -> Option<usize> {
    let inst = &function[value];
    let is_uniform = |&arg: &Value| function[arg].op == Op::Splat && function.ty(arg).bits() == 32;
    inst.args.iter().position(is_uniform).filter(|_| matches!(inst.op, Op::Compare(_)) && is_signed(inst.op))
}

impl Legalizer<'_> {
    fn web(&self) -> &Halfwords {
        self.halfwords.as_ref().expect("a web was found")
    }

    fn halfword_type(&self) -> Type {
        Type::I16.with_lanes(2 * self.features.lanes)
    }

    fn by_constant(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.like(a, bits);
        self.emit_binary(op, a, b)
    }

    fn splat_halfword(&mut self, scalar: Value) -> Value {
        let scalar = self.cast(Cast::SignExtend, Type::I32, scalar);
        let low = self.imm(And, scalar, 0xffff);
        let twice = self.imm(Mul, low, 0x1_0001);
        let words = self.splat(twice, self.features.lanes);
        self.reinterpret(Type::I16, words)
    }

    fn halfword_part(&mut self, value: Value, part: usize) -> Value {
        let (source, ty) = (self.source, self.halfword_type());
        match source[value].op {
            Op::Splat => {
                let scalar = self.scalar(source[value].args[0]);
                let scalar = if source.ty(value).bits() == 8 { self.extend(scalar, 8, false) } else { scalar };
                self.splat_halfword(scalar)
            }
            op if op.is_constant() => self.b.lanes(ty, |lane| {
                let bits = source.lane_bits(value, part * usize::from(ty.lanes) + lane).unwrap_or(0);
                source.ty(value).signed(bits) as u64
            }),
            _ => self.parts[value][part],
        }
    }

    /// An argument whose lanes hold numbers in the range that [`Halfwords::operands`] gives it.
    fn exact_operand(&mut self, value: Value, side: usize, part: usize) -> Value {
        let source = self.source;
        let (arg, range) = (source[value].args[side], self.web().operands(source, value)[side]);
        if limited_side(source, value) == Some(side) {
            let scalar = self.scalar(source[arg].args[0]);
            let raised = self.imm(SMax, scalar, range[0] as u64);
            let limited = self.imm(SMin, raised, range[1] as u64);
            return self.splat_halfword(limited);
        }
        let a = self.halfword_part(arg, part);
        match source.ty(arg).bits() {
            _ if range == self.web().range(source, arg) => a,
            1 => self.by_constant(And, a, 1),
            8 if range[0] < 0 => {
                let high = self.by_constant(Shl, a, 8);
                self.by_constant(SShr, high, 8)
            }
            8 => self.by_constant(And, a, 0xff),
            _ => a,
        }
    }

    pub(super) fn on_halfwords(&mut self, value: Value) -> Parts {
        let (inst, ty) = (&self.source[value], self.halfword_type());
        if let Op::Store(access) = inst.op {
            self.store_halfwords(access, inst.args[0], inst.args[1]);
            return Parts::new();
        }
        (0..usize::from(inst.ty.lanes / ty.lanes)).map(|part| self.halfword_instruction(value, part)).collect()
    }

    fn halfword_instruction(&mut self, value: Value, part: usize) -> Value {
        let (source, ty) = (self.source, self.halfword_type());
        let inst = &source[value];
        let arg = |this: &mut Self, position: usize| this.halfword_part(inst.args[position], part);
        match inst.op {
            Op::Load(access) => {
                let (address, in_memory) = (self.scalar(inst.args[0]), inst.ty.with_lanes(ty.lanes));
                let (address, access) = self.advance(address, access, part as u32 * in_memory.bytes());
                let loaded = self.emit(Op::Load(access), in_memory, &[address]);
                self.cast(Cast::ZeroExtend, ty, loaded)
            }
            Op::Cast(Cast::Truncate) => arg(self, 0),
            Op::Cast(_) => self.exact_operand(value, 0, part),
            Op::Unary(_) => {
                let a = self.exact_operand(value, 0, part);
                self.emit(inst.op, ty, &[a])
            }
            Op::Binary(op @ (Add | Sub | Mul | Shl | And | Or | Xor), _) => {
                let [a, b] = [0, 1].map(|position| arg(self, position));
                self.emit_binary(op, a, b)
            }
            Op::Binary(op, _) => {
                let signed = self.web().operands(source, value).into_iter().all(|range| fits(range, 16, true));
                let [a, b] = [0, 1].map(|side| self.exact_operand(value, side, part));
                let pair = [[UMin, SMin], [UMax, SMax]].into_iter().find(|pair| pair.contains(&op));
                self.emit_binary(pair.unwrap_or([UShr, SShr])[usize::from(signed)], a, b)
            }
            Op::Compare(condition) => {
                let [a, b] = [0, 1].map(|side| self.exact_operand(value, side, part));
                let difference = self.emit_binary(Sub, a, b);
                // Each is negative where the condition holds.
                let signs = match condition {
                    Condition::SLt | Condition::ULt => difference,
                    Condition::SLe | Condition::ULe => self.by_constant(Sub, difference, 1),
                    _ => {
                        let differs = self.by_constant(UMin, difference, 1);
                        let (zero, one) = (self.like(a, 0), self.like(a, 1));
                        let (a, b) = if condition == Condition::Eq { (differs, one) } else { (zero, differs) };
                        return self.emit_binary(Sub, a, b);
                    }
                };
                self.by_constant(SShr, signs, 15)
            }
            _ => {
                let [mask, then, otherwise] = [0, 1, 2].map(|position| arg(self, position));
                let difference = self.binary(Xor, then, otherwise);
                let chosen = self.emit_binary(And, difference, mask);
                self.binary(Xor, chosen, otherwise)
            }
        }
    }

    fn store_halfwords(&mut self, access: Access, address: Value, value: Value) {
        let (ty, address) = (self.source.ty(value), self.scalar(address));
        let count = usize::from(ty.lanes / self.halfword_type().lanes);
        let mut parts: Parts = (0..count).map(|part| self.halfword_part(value, part)).collect();
        if ty.bits() == 8 {
            if !fits(self.web().range(self.source, value), 8, false) {
                parts = self.each(&parts, |this, part| this.by_constant(And, part, 0xff));
            }
            let halves = usize::from(self.features.lanes / 4);
            let narrow = |pair: &[Value]| {
                let words = [pair[0], pair[pair.len() - 1]].map(|part| self.reinterpret(Type::I32, part));
                let packed = self.emit(Op::Narrow(8), self.b.ty(words[0]), &words);
                let packed = self.reinterpret(Type::I64, packed);
                let ordered = self.shuffle(packed, packed, |lane| lane % halves * 2 + lane / halves);
                if pair.len() == 1 { self.half(ordered, 0) } else { ordered }
            };
            parts = parts.chunks(2).map(narrow).collect();
        }
        for (index, part) in (0..).zip(parts) {
            let (address, access) = self.advance(address, access, index * self.b.ty(part).bytes());
            self.emit(Op::Store(access), Type::VOID, &[address, part]);
        }
    }
}

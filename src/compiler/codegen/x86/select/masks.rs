//! AVX-512's mask registers. The bits above a mask's lanes mean nothing.

use iced_x86::Code::*;
use regalloc2::VReg;

use super::super::program::{Arg, Size};
use super::Selector;
use super::vector::by_width;
use crate::compiler::ir::{Binary, Condition, Op, Value};

impl Selector<'_> {
    /// An instruction whose result is a mask.
    pub(super) fn mask(&mut self, value: Value) {
        let inst = &self.function[value];
        let (a, b, result) = (inst.args[0], inst.args[inst.args.len() - 1], self.register(value));
        let (code, inputs) = match inst.op {
            Op::Compare(_) => return self.compare(result, (value, false), None),
            Op::Binary(Binary::Xor, _) if self.inverse_of(value).is_some() => match self.own_comparison(a) {
                Some((comparison, inverse)) => return self.compare(result, (comparison, !inverse), None),
                None => (VEX_Knotw_kr_kr, vec![self.input(a)]),
            },
            Op::Binary(Binary::And, _) => {
                let either = [(a, b), (b, a)];
                if let Some((under, comparison)) = either.iter().find_map(|&(x, y)| Some((x, self.own_comparison(y)?)))
                {
                    let under = Arg::Under(self.register(under));
                    return self.compare(result, comparison, Some(under));
                }
                match either.iter().find_map(|&(x, y)| Some((self.inverse_of(x)?, y))) {
                    Some((inverse, other)) => (VEX_Kandnw_kr_kr_kr, vec![self.input(inverse), self.input(other)]),
                    None => (VEX_Kandw_kr_kr_kr, vec![self.input(a), self.input(b)]),
                }
            }
            Op::Binary(Binary::Or, _) => (VEX_Korw_kr_kr_kr, vec![self.input(a), self.input(b)]),
            Op::Binary(Binary::Xor, _) => (VEX_Kxorw_kr_kr_kr, vec![self.input(a), self.input(b)]),
            Op::Half(_) => (VEX_Kshiftrw_kr_kr_imm8, vec![self.input(a), Arg::byte(8)]),
            Op::Join => (VEX_Kunpckbw_kr_kr_kr, vec![self.input(b), self.input(a)]),
            Op::Reinterpret if inst.ty.lanes == 16 => (EVEX_Vpmovd2m_kr_zmm, vec![self.input(a)]),
            Op::Reinterpret => (EVEX_Vpmovq2m_kr_zmm, vec![self.input(a)]),
            Op::Splat => {
                let (ones, bit) = (self.temporary(Size::Dword), self.register(a));
                self.push(Neg_rm32, &[Arg::Tied(ones, bit, Size::Dword)]);
                (VEX_Kmovw_kr_r32, vec![Arg::Use(ones, Size::Dword)])
            }
            op => unreachable!("{op:?} gives no mask in legal code"),
        };
        self.define_as_is(code, value, &inputs);
    }

    /// The comparison that the instruction in hand can do in place of reading a mask, and whether it is inverted.
    fn own_comparison(&self, mask: Value) -> Option<(Value, bool)> {
        let is_comparison = |value: Value| self.is_private(value) && matches!(self.function[value].op, Op::Compare(_));
        match self.inverse_of(mask).filter(|_| self.is_private(mask)) {
            Some(inverse) => is_comparison(inverse).then_some((inverse, true)),
            None => is_comparison(mask).then_some((mask, false)),
        }
    }

    fn compare(&mut self, result: VReg, (comparison, inverse): (Value, bool), under: Option<Arg>) {
        let inst = &self.function[comparison];
        let (ty, (a, b)) = (self.function.ty(inst.args[0]), self.commute(inst.args[0], inst.args[1]));
        // The predicate, and the one for the arguments the other way round.
        let predicates: [u8; 2] = match inst.op {
            Op::Compare(Condition::Eq) => [0, 0],
            Op::Compare(Condition::Ne) => [4, 4],
            Op::Compare(Condition::SLt | Condition::ULt) => [1, 6],
            Op::Compare(Condition::SLe | Condition::ULe) => [2, 5],
            _ => return self.compare_floats(result, comparison, inverse, under),
        };
        let pair = match inst.op {
            Op::Compare(Condition::ULt | Condition::ULe) => {
                [EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8, EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8]
            }
            _ => [EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8],
        };
        let predicate = predicates[usize::from(a != inst.args[0])] ^ if inverse { 4 } else { 0 };
        let args = [Arg::Def(result, Size::Mask), self.input(a), self.source(b), Arg::byte(predicate)];
        self.push_as_is(by_width(ty, pair), &[&args, under.as_slice()].concat());
    }

    /// A mask register for a condition. That of a scalar has no bit set but perhaps the first.
    pub(super) fn condition_mask(&mut self, condition: Value) -> VReg {
        if self.function.ty(condition).is_vector() {
            return self.register(condition);
        }
        if !self.compares_floats(condition) {
            let bit = self.input(condition);
            return self.compute(VEX_Kmovw_kr_r32, Size::Mask, &[bit]);
        }
        let mask = self.temporary(Size::Mask);
        self.compare_floats(mask, condition, false, None);
        mask
    }

    /// Sets the zero flag if no lane is true, and the carry flag if all are.
    pub(super) fn test_mask(&mut self, mask: VReg, lanes: u8) {
        self.push(if lanes == 16 { VEX_Kortestw_kr_kr } else { VEX_Kortestb_kr_kr }, &[Arg::Use(mask, Size::Mask); 2]);
    }

    pub(super) fn load_mask(&mut self, register: VReg, lane: impl Fn(usize) -> bool) {
        let bits = (0..16).fold(0, |bits, index| bits | u64::from(lane(index)) << index);
        let entry = self.pool_entry(self.vector_bytes(2, |_| bits));
        self.push(VEX_Kmovw_kr_km16, &[Arg::Def(register, Size::Mask), Arg::Pool(entry)]);
    }
}

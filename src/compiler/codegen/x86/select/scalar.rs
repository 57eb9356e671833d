//! Instructions whose result is in a general register or in the flags.

use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use regalloc2::{Operand, VReg};

use super::super::program::{Address, Arg, Base, Flag, RAX, RCX, RDX, Size};
use super::Selector;
use crate::compiler::ir::{Binary, Cast, Condition, Op, Scalar, Type, Unary, Value};

/// An instruction for 32 bits and for 64.
type Pair = [Code; 2];

/// The forms of an arithmetic instruction: with a register or memory, a short immediate, and a long one.
type Forms = [Pair; 3];

const ADD: Forms = [[Add_r32_rm32, Add_r64_rm64], [Add_rm32_imm8, Add_rm64_imm8], [Add_rm32_imm32, Add_rm64_imm32]];
const SUB: Forms = [[Sub_r32_rm32, Sub_r64_rm64], [Sub_rm32_imm8, Sub_rm64_imm8], [Sub_rm32_imm32, Sub_rm64_imm32]];
const AND: Forms = [[And_r32_rm32, And_r64_rm64], [And_rm32_imm8, And_rm64_imm8], [And_rm32_imm32, And_rm64_imm32]];
const OR: Forms = [[Or_r32_rm32, Or_r64_rm64], [Or_rm32_imm8, Or_rm64_imm8], [Or_rm32_imm32, Or_rm64_imm32]];
const XOR: Forms = [[Xor_r32_rm32, Xor_r64_rm64], [Xor_rm32_imm8, Xor_rm64_imm8], [Xor_rm32_imm32, Xor_rm64_imm32]];
const CMP: Forms = [[Cmp_r32_rm32, Cmp_r64_rm64], [Cmp_rm32_imm8, Cmp_rm64_imm8], [Cmp_rm32_imm32, Cmp_rm64_imm32]];
const IMUL: Forms = [
    [Imul_r32_rm32, Imul_r64_rm64],
    [Imul_r32_rm32_imm8, Imul_r64_rm64_imm8],
    [Imul_r32_rm32_imm32, Imul_r64_rm64_imm32],
];
const TEST: Pair = [Test_rm32_r32, Test_rm64_r64];
const NEG: Pair = [Neg_rm32, Neg_rm64];

fn sized<T: Copy>(size: Size, pair: [T; 2]) -> T {
    pair[usize::from(size == Size::Qword)]
}

fn long_immediate(size: Size, number: i32) -> Arg {
    Arg::Immediate(sized(size, [OpKind::Immediate32, OpKind::Immediate32to64]), number.into())
}

impl Selector<'_> {
    /// An immediate, in which a true `Bool` is 1.
    fn number(&self, value: Value) -> Option<i32> {
        self.immediate(value).map(|number| if self.function.ty(value).is_bool() { -number } else { number })
    }

    /// The form of an instruction that suits its last operand, and that operand.
    fn form(&mut self, forms: Forms, last: Value) -> (Code, Arg) {
        let size = self.size(last);
        let (pair, operand) = match self.number(last) {
            None => (forms[0], self.source(last)),
            Some(number @ -128..128) => {
                (forms[1], Arg::Immediate(sized(size, [OpKind::Immediate8to32, OpKind::Immediate8to64]), number.into()))
            }
            Some(number) => (forms[2], long_immediate(size, number)),
        };
        (sized(size, pair), operand)
    }

    pub(super) fn tied(&mut self, value: Value, overwritten: Value) -> Arg {
        Arg::Tied(self.register(value), self.register(overwritten), self.size(value))
    }

    pub(super) fn general(&mut self, value: Value) {
        let (inst, size) = (&self.function[value], self.size(value));
        let a = inst.args[0];
        match inst.op {
            Op::Unary(op) => {
                let pair = match op {
                    Unary::LeadingZeros => [Lzcnt_r32_rm32, Lzcnt_r64_rm64],
                    Unary::TrailingZeros => [Tzcnt_r32_rm32, Tzcnt_r64_rm64],
                    _ => [Popcnt_r32_rm32, Popcnt_r64_rm64],
                };
                let a = self.source(a);
                self.define(sized(size, pair), value, &[a]);
            }
            Op::Binary(op, _) => self.general_binary(value, op, a, inst.args[1]),
            Op::Compare(_) | Op::Any | Op::All => {
                let flag = self.test(value);
                let byte = self.compute(flag.set(), Size::Byte, &[]);
                self.define(Movzx_r32_rm8, value, &[Arg::Use(byte, Size::Byte)]);
            }
            Op::Select => {
                let (then, otherwise) = (inst.args[1], inst.args[2]);
                let swap = !self.dies_here(otherwise) && (self.dies_here(then) || self.function.bits(then).is_some());
                let (moved, kept) = if swap { (otherwise, then) } else { (then, otherwise) };
                let args = [self.tied(value, kept), self.source(moved)];
                let flag = self.flags(a);
                self.push(if swap { flag.inverse() } else { flag }.conditional_move(size), &args);
            }
            Op::Cast(cast) => self.cast_to_general(value, cast, a),
            Op::Extract(lane) => {
                let vector = self.input(a);
                match lane {
                    0 => self.define(sized(size, [VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm]), value, &[vector]),
                    _ => {
                        let code = sized(size, [VEX_Vpextrd_rm32_xmm_imm8, VEX_Vpextrq_rm64_xmm_imm8]);
                        self.define(code, value, &[vector, Arg::byte(lane)]);
                    }
                }
            }
            Op::MaskBits => {
                let code = match (self.program.is_wide, self.function.ty(a).lanes) {
                    (true, 16) => VEX_Kmovw_r32_kr,
                    (true, _) => VEX_Kmovb_r32_kr,
                    (false, 8) => VEX_Vmovmskps_r32_ymm,
                    (false, _) => VEX_Vmovmskpd_r32_ymm,
                };
                let args = [Arg::Def(self.register(value), Size::Dword), self.input(a)];
                self.push(code, &args);
            }
            op => unreachable!("{op:?} gives no integer in legal code"),
        }
    }

    fn general_binary(&mut self, value: Value, op: Binary, mut a: Value, mut b: Value) {
        let size = self.size(value);
        if op.is_commutative() {
            (a, b) = self.commute(a, b);
            let b_is_register = !self.is_foldable(b) && self.function.bits(b).is_none();
            if self.function.bits(a).is_some() || b_is_register && self.dies_here(b) && !self.dies_here(a) {
                (a, b) = (b, a);
            }
        }
        let is_one_less = |less: Value, than: Value| {
            self.operands_of(less, Binary::Add).is_some_and(|(x, step)| x == than && self.immediate(step) == Some(-1))
        };
        let forms = match op {
            Binary::And if is_one_less(a, b) || is_one_less(b, a) => {
                let bits = self.source(if is_one_less(a, b) { b } else { a });
                return self.define(sized(size, [VEX_Blsr_r32_rm32, VEX_Blsr_r64_rm64]), value, &[bits]);
            }
            Binary::Add if self.is_foldable(b) => ADD,
            Binary::Add => {
                let address = Arg::Memory(self.sum(a, b, 0, false));
                return self.define(sized(size, [Lea_r32_m, Lea_r64_m]), value, &[address]);
            }
            Binary::Sub if self.function.bits(a) == Some(0) => {
                let negated = self.tied(value, b);
                return self.push(sized(size, NEG), &[negated]);
            }
            Binary::Mul if self.number(b).is_some() => {
                let (a, (code, b)) = (self.source(a), self.form(IMUL, b));
                return self.define(code, value, &[a, b]);
            }
            Binary::And if self.function.bits(b) == Some(0xff) => {
                let args = [Arg::Def(self.register(value), Size::Dword), Arg::Any(self.register(a), Size::Byte)];
                return self.push(Movzx_r32_rm8, &args);
            }
            Binary::Sub => SUB,
            Binary::Mul => IMUL,
            Binary::And => AND,
            Binary::Or => OR,
            Binary::Xor => XOR,
            Binary::Shl | Binary::SShr | Binary::UShr | Binary::RotateLeft => return self.shift(value, op, a, b),
            _ => return self.double_width(value, op, a, b),
        };
        let (result, (code, b)) = (self.tied(value, a), self.form(forms, b));
        self.push(code, &[result, b]);
    }

    fn shift(&mut self, value: Value, op: Binary, a: Value, count: Value) {
        let (size, width) = (self.size(value), self.function.ty(value).bits());
        let (by_constant, by_register) = match op {
            Binary::Shl => ([Shl_rm32_imm8, Shl_rm64_imm8], [VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64]),
            Binary::SShr => ([Sar_rm32_imm8, Sar_rm64_imm8], [VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64]),
            Binary::UShr => ([Shr_rm32_imm8, Shr_rm64_imm8], [VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64]),
            _ => ([VEX_Rorx_r32_rm32_imm8, VEX_Rorx_r64_rm64_imm8], [Rol_rm32_CL, Rol_rm64_CL]),
        };
        match (op, self.function.bits(count).map(|bits| bits as u32 % width)) {
            (Binary::RotateLeft, Some(count)) => {
                let a = self.source(a);
                self.define(sized(size, by_constant), value, &[a, Arg::byte((width - count) % width)]);
            }
            (Binary::RotateLeft, None) => {
                let args = [self.tied(value, a), Arg::Fixed(self.register(count), RCX, Size::Byte)];
                self.push(sized(size, by_register), &args);
            }
            (Binary::Shl, Some(count @ 1..=3)) if !self.dies_here(a) => {
                let index = Some((self.register(a), Size::Qword));
                let address = Address { base: Base::None, index, scale: 1 << count, displacement: 0 };
                self.define(sized(size, [Lea_r32_m, Lea_r64_m]), value, &[Arg::Memory(address)]);
            }
            (_, Some(count)) => {
                let result = self.tied(value, a);
                self.push(sized(size, by_constant), &[result, Arg::byte(count)]);
            }
            (_, None) => {
                let inputs = [self.source(a), self.input(count)];
                self.define(sized(size, by_register), value, &inputs);
            }
        }
    }

    /// A multiplication or a division, which works in `rdx:rax`.
    fn double_width(&mut self, value: Value, op: Binary, a: Value, b: Value) {
        let (size, lower) = (self.size(value), Arg::Implicit(Operand::reg_fixed_use(self.register(a), RAX)));
        let (result, unwanted) = (self.register(value), self.temporary(size));
        let results = if matches!(op, Binary::SDiv | Binary::UDiv) { [result, unwanted] } else { [unwanted, result] };
        let mut args = vec![self.source(b), lower];
        args.extend(
            [(results[0], RAX), (results[1], RDX)].map(|(to, at)| Arg::Implicit(Operand::reg_fixed_def(to, at))),
        );
        let (pair, upper) = match op {
            Binary::SMulHigh => ([Imul_rm32, Imul_rm64], None),
            Binary::UMulHigh => ([Mul_rm32, Mul_rm64], None),
            Binary::UDiv | Binary::URem => ([Div_rm32, Div_rm64], Some(self.integer(0))),
            _ => {
                let signs = self.temporary(size);
                self.push(sized(size, [Cdq, Cqo]), &[lower, Arg::Implicit(Operand::reg_fixed_def(signs, RDX))]);
                ([Idiv_rm32, Idiv_rm64], Some(signs))
            }
        };
        args.extend(upper.map(|upper| Arg::Implicit(Operand::reg_fixed_use(upper, RDX))));
        self.push(sized(size, pair), &args);
    }

    fn cast_to_general(&mut self, value: Value, cast: Cast, a: Value) {
        let (size, result) = (self.size(value), self.register(value));
        let (code, size) = match (cast, self.function.ty(a).scalar) {
            (Cast::SignExtend, Scalar::Bool) => {
                let negated = self.tied(value, a);
                return self.push(sized(size, NEG), &[negated]);
            }
            (Cast::Bits, _) => {
                let a = self.input(a);
                return self.define(sized(size, [VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm]), value, &[a]);
            }
            (Cast::Float, _) => {
                let inputs = [self.input(a), Arg::byte(0)];
                let half = self.compute(VEX_Vcvtps2ph_xmmm64_xmm_imm8, Size::Xmm, &inputs);
                return self.push(VEX_Vmovd_rm32_xmm, &[Arg::Def(result, Size::Dword), Arg::Use(half, Size::Xmm)]);
            }
            (Cast::ZeroExtend, Scalar::I8) => (Movzx_r32_rm8, Size::Dword),
            (Cast::ZeroExtend, Scalar::I16) => (Movzx_r32_rm16, Size::Dword),
            (Cast::ZeroExtend, _) => (Mov_r32_rm32, Size::Dword),
            (_, Scalar::I8) => (sized(size, [Movsx_r32_rm8, Movsx_r64_rm8]), size),
            (_, Scalar::I16) => (sized(size, [Movsx_r32_rm16, Movsx_r64_rm16]), size),
            (_, Scalar::I32) => (Movsxd_r64_rm32, size),
            (_, Scalar::F32) => (sized(size, [VEX_Vcvttss2si_r32_xmmm32, VEX_Vcvttss2si_r64_xmmm32]), size),
            _ => (sized(size, [VEX_Vcvttsd2si_r32_xmmm64, VEX_Vcvttsd2si_r64_xmmm64]), size),
        };
        let a = self.source(a);
        self.push(code, &[Arg::Def(result, size), a]);
    }

    /// Sets the flags from a scalar `Bool`, and tells which condition then stands for true.
    pub(super) fn flags(&mut self, condition: Value) -> Flag {
        let inverse = self.inverse_of(condition).filter(|_| self.is_local(condition));
        let tested = inverse.unwrap_or(condition);
        let flag = if self.is_local(tested) && matches!(self.function[tested].op, Op::Compare(_) | Op::Any | Op::All) {
            self.test(tested)
        } else if let Some((a, b)) = self.operands_of(tested, Binary::And).filter(|_| self.is_private(tested)) {
            let bytes = [a, b].map(|side| Arg::Use(self.low_byte(side), Size::Byte));
            self.push(Test_rm8_r8, &bytes);
            Flag::NOT_EQUAL
        } else {
            let register = self.register(tested);
            self.test_register(register, Size::Dword)
        };
        if inverse.is_some() { flag.inverse() } else { flag }
    }

    /// A register whose low byte is a `Bool`.
    fn low_byte(&mut self, value: Value) -> VReg {
        if !self.is_private(value) || !matches!(self.function[value].op, Op::Compare(_) | Op::Any | Op::All) {
            return self.register(value);
        }
        let flag = self.test(value);
        self.compute(flag.set(), Size::Byte, &[])
    }

    fn test_register(&mut self, register: VReg, size: Size) -> Flag {
        self.push(sized(size, TEST), &[Arg::Use(register, size); 2]);
        Flag::NOT_EQUAL
    }

    /// Sets the flags by doing a comparison, an `Any` or an `All`.
    fn test(&mut self, value: Value) -> Flag {
        let inst = &self.function[value];
        let Op::Compare(condition) = inst.op else {
            if self.program.is_wide {
                let mask = self.register(inst.args[0]);
                self.test_mask(mask, self.function.ty(inst.args[0]).lanes);
                return if inst.op == Op::Any { Flag::NOT_EQUAL } else { Flag::BELOW };
            }
            let mask = self.input(inst.args[0]);
            let bits = self.compute(VEX_Vmovmskps_r32_ymm, Size::Dword, &[mask]);
            if inst.op == Op::Any {
                return self.test_register(bits, Size::Dword);
            }
            self.push(Cmp_rm32_imm32, &[Arg::Use(bits, Size::Dword), long_immediate(Size::Dword, 0xff)]);
            return Flag::EQUAL;
        };
        let (a, b, ty) = (inst.args[0], inst.args[1], self.function.ty(inst.args[0]));
        let [flag, swapped] = match condition {
            Condition::Eq => [Flag::EQUAL; 2],
            Condition::Ne => [Flag::NOT_EQUAL; 2],
            Condition::SLt => [Flag::LESS, Flag::GREATER],
            Condition::SLe => [Flag::LESS_OR_EQUAL, Flag::GREATER_OR_EQUAL],
            Condition::ULt | Condition::FLt => [Flag::BELOW, Flag::ABOVE],
            Condition::ULe | Condition::FLe => [Flag::BELOW_OR_EQUAL, Flag::ABOVE_OR_EQUAL],
            Condition::Unordered => [Flag::PARITY; 2],
            // No one condition tells equal from unordered.
            Condition::FEq | Condition::FNe if self.program.is_wide => {
                let mask = self.condition_mask(value);
                self.test_mask(mask, 1);
                return Flag::NOT_EQUAL;
            }
            Condition::FEq | Condition::FNe => {
                let mask = self.temporary(Size::Xmm);
                self.compare_floats(mask, value, false, None);
                let bits = self.compute(VEX_Vmovd_rm32_xmm, Size::Dword, &[Arg::Use(mask, Size::Xmm)]);
                return self.test_register(bits, Size::Dword);
            }
        };
        if ty.is_float() {
            // A NaN compares as below, so the arguments change places.
            let args = [self.input(b), self.source(a)];
            self.push(if ty == Type::F32 { VEX_Vucomiss_xmm_xmmm32 } else { VEX_Vucomisd_xmm_xmmm64 }, &args);
            return swapped;
        }
        let swap = self.number(b).is_none() && (self.number(a).is_some() || self.memory_rank(a) > self.memory_rank(b));
        let (a, b, flag, size) = if swap { (b, a, swapped, self.size(a)) } else { (a, b, flag, self.size(a)) };
        let masked = self.operands_of(a, Binary::And).filter(|_| self.is_private(a));
        match (self.number(b), masked.and_then(|(bits, mask)| Some((bits, self.number(mask)?)))) {
            (Some(0), Some((bits, mask))) => {
                let bits = self.source(bits);
                self.push(sized(size, [Test_rm32_imm32, Test_rm64_imm32]), &[bits, long_immediate(size, mask)]);
            }
            (Some(0), None) if !self.is_foldable(a) => {
                let register = self.register(a);
                self.test_register(register, size);
            }
            (number, _) => {
                let (a, (code, b)) = (if number.is_some() { self.source(a) } else { self.input(a) }, self.form(CMP, b));
                self.push(code, &[a, b]);
            }
        }
        flag
    }
}

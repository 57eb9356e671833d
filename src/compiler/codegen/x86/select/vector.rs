//! Instructions whose result is in a vector register, as scalar floats are too.

use iced_x86::Code::{self, *};
use regalloc2::VReg;

use super::super::program::{Arg, Size};
use super::Selector;
use super::floats::{self, member};
use crate::compiler::ir::{Binary, Cast, Condition, Op, Scalar, Type, Unary, Value};

/// Chooses between an instruction for 32-bit lanes and one for 64-bit lanes.
pub(super) fn by_width(ty: Type, pair: [Code; 2]) -> Code {
    pair[usize::from(ty.bits() == 64)]
}

/// The AVX2 instruction that takes both arguments as they are.
pub(super) fn binary_code(op: Binary, ty: Type) -> Code {
    match op {
        Binary::Add if ty.bits() == 16 => VEX_Vpaddw_ymm_ymm_ymmm256,
        Binary::Sub if ty.bits() == 16 => VEX_Vpsubw_ymm_ymm_ymmm256,
        Binary::Mul if ty.bits() == 16 => VEX_Vpmullw_ymm_ymm_ymmm256,
        Binary::SMin if ty.bits() == 16 => VEX_Vpminsw_ymm_ymm_ymmm256,
        Binary::UMin if ty.bits() == 16 => VEX_Vpminuw_ymm_ymm_ymmm256,
        Binary::SMax if ty.bits() == 16 => VEX_Vpmaxsw_ymm_ymm_ymmm256,
        Binary::UMax if ty.bits() == 16 => VEX_Vpmaxuw_ymm_ymm_ymmm256,
        Binary::Add => by_width(ty, [VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256]),
        Binary::Sub => by_width(ty, [VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256]),
        Binary::Shl => by_width(ty, [VEX_Vpsllvd_ymm_ymm_ymmm256, VEX_Vpsllvq_ymm_ymm_ymmm256]),
        Binary::UShr => by_width(ty, [VEX_Vpsrlvd_ymm_ymm_ymmm256, VEX_Vpsrlvq_ymm_ymm_ymmm256]),
        Binary::SShr => VEX_Vpsravd_ymm_ymm_ymmm256,
        Binary::Mul => VEX_Vpmulld_ymm_ymm_ymmm256,
        Binary::And => VEX_Vpand_ymm_ymm_ymmm256,
        Binary::Or => VEX_Vpor_ymm_ymm_ymmm256,
        Binary::Xor => VEX_Vpxor_ymm_ymm_ymmm256,
        Binary::SMin => VEX_Vpminsd_ymm_ymm_ymmm256,
        Binary::UMin => VEX_Vpminud_ymm_ymm_ymmm256,
        Binary::SMax => VEX_Vpmaxsd_ymm_ymm_ymmm256,
        Binary::UMax => VEX_Vpmaxud_ymm_ymm_ymmm256,
        Binary::FAdd => member(floats::ADD, ty),
        Binary::FSub => member(floats::SUB, ty),
        Binary::FMul => member(floats::MUL, ty),
        Binary::FDiv => member(floats::DIV, ty),
        Binary::FLesser => member(floats::MIN, ty),
        Binary::FGreater => member(floats::MAX, ty),
        _ => unreachable!("{op:?} on {ty} is not legal"),
    }
}

impl Selector<'_> {
    pub(super) fn upper_half(&mut self, vector: VReg) -> VReg {
        self.compute(VEX_Vextractf128_xmmm128_ymm_imm8, Size::Xmm, &[Arg::Use(vector, Size::Ymm), Arg::byte(1)])
    }

    /// Pushes `code value, a, b`, where `b` may be in memory.
    fn three_operands(&mut self, code: Code, value: Value, (a, b): (Value, Value)) {
        let inputs = [self.input(a), self.source(b)];
        self.define(code, value, &inputs);
    }

    pub(super) fn vector(&mut self, value: Value) {
        let (inst, ty) = (&self.function[value], self.function.ty(value));
        let (args, a) = (&inst.args[..], inst.args[0]);
        match inst.op {
            Op::Unary(op) => self.vector_unary(value, op, a),
            Op::Binary(op, _) => self.vector_binary(value, op, a, args[1]),
            Op::Compare(Condition::Eq) => {
                let code = by_width(self.function.ty(a), [VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256]);
                self.three_operands(code, value, self.commute(a, args[1]));
            }
            Op::Compare(Condition::SLt) => {
                let code = by_width(self.function.ty(a), [VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256]);
                self.three_operands(code, value, (args[1], a));
            }
            Op::Compare(_) => {
                let result = self.register(value);
                self.compare_floats(result, value, false, None);
            }
            Op::Cast(cast) => self.cast_to_vector(value, cast, a),
            Op::Fma => self.fma(value, [a, args[1], args[2]], None),
            Op::Select => self.blend(value, a, args[1], args[2]),
            Op::MulHalves { signed } => {
                let code = if signed { VEX_Vpmuldq_ymm_ymm_ymmm256 } else { VEX_Vpmuludq_ymm_ymm_ymmm256 };
                self.three_operands(code, value, self.commute(a, args[1]));
            }
            Op::Permute => self.three_operands(VEX_Vpermps_ymm_ymm_ymmm256, value, (args[1], a)),
            Op::Splat => {
                let scalar = match self.function[a].op {
                    Op::Extract(0) if ty.is_int() => self.source(self.function[a].args[0]),
                    Op::Extract(lane) if ty.is_int() => {
                        let result = self.temporary(Size::Xmm);
                        self.move_down(result, self.function[a].args[0], lane);
                        Arg::Use(result, Size::Xmm)
                    }
                    _ if ty.is_float() || self.is_foldable(a) => self.source(a),
                    _ => Arg::Use(self.transfer(a), Size::Xmm),
                };
                self.define(by_width(ty, [VEX_Vpbroadcastd_ymm_xmmm32, VEX_Vpbroadcastq_ymm_xmmm64]), value, &[scalar]);
            }
            Op::Extract(lane) => {
                let result = self.register(value);
                self.move_down(result, a, lane);
            }
            Op::Half(_) => {
                let whole = self.input(a);
                self.define(VEX_Vextractf128_xmmm128_ymm_imm8, value, &[whole, Arg::byte(1)]);
            }
            Op::Narrow(bits) => {
                let code = if bits == 8 { VEX_Vpackuswb_ymm_ymm_ymmm256 } else { VEX_Vpackusdw_ymm_ymm_ymmm256 };
                let inputs = [self.input(a), self.source(args[1])];
                self.define(code, value, &inputs);
            }
            Op::Join => {
                let inputs = [Arg::Use(self.register(a), Size::Ymm), self.source(args[1]), Arg::byte(1)];
                self.define(VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, value, &inputs);
            }
            Op::Pack => self.pack(value, args),
            op => unreachable!("{op:?} gives no vector in legal code"),
        }
    }

    /// Puts an integer in the first lane of a new register.
    fn transfer(&mut self, integer: Value) -> VReg {
        let (ty, integer) = (self.function.ty(integer), self.source(integer));
        self.compute(by_width(ty, [VEX_Vmovd_xmm_rm32, VEX_Vmovq_xmm_rm64]), Size::Xmm, &[integer])
    }

    /// Brings a lane of a 128-bit vector to the first.
    fn move_down(&mut self, result: VReg, vector: Value, lane: u8) {
        let pattern = if self.function.ty(vector).bits() == 64 { 0b01_00 + 0b10_10 * lane } else { lane };
        let args = [Arg::Def(result, Size::Xmm), self.source(vector), Arg::byte(pattern)];
        self.push(VEX_Vpshufd_xmm_xmmm128_imm8, &args);
    }

    fn pack(&mut self, value: Value, lanes: &[Value]) {
        let ty = self.function.ty(value);
        let mut packed = if ty.is_float() { self.register(lanes[0]) } else { self.transfer(lanes[0]) };
        for (index, &lane) in (1u8..).zip(&lanes[1..]) {
            let result = if index + 1 == ty.lanes { self.register(value) } else { self.temporary(Size::Xmm) };
            let (to, from) = (Arg::Def(result, Size::Xmm), Arg::Use(packed, Size::Xmm));
            if ty.scalar != Scalar::F64 {
                let (code, place) = match ty.scalar {
                    Scalar::F32 => (VEX_Vinsertps_xmm_xmm_xmmm32_imm8, index << 4),
                    _ => (by_width(ty, [VEX_Vpinsrd_xmm_xmm_rm32_imm8, VEX_Vpinsrq_xmm_xmm_rm64_imm8]), index),
                };
                let lane = self.source(lane);
                self.push(code, &[to, from, lane, Arg::byte(place)]);
            } else if let Some(address) = self.folded_load(lane) {
                self.push(VEX_Vmovhpd_xmm_xmm_m64, &[to, from, address]);
            } else {
                let lane = self.source(lane);
                self.push(VEX_Vunpcklpd_xmm_xmm_xmmm128, &[to, from, lane]);
            }
            packed = result;
        }
    }

    fn vector_unary(&mut self, value: Value, op: Unary, a: Value) {
        let ty = self.function.ty(value);
        if let Unary::FNeg | Unary::FAbs = op {
            let (family, bits) =
                if op == Unary::FNeg { (floats::XOR, ty.sign_bit()) } else { (floats::AND, !ty.sign_bit()) };
            let mask = self.constant_source(self.vector_bytes(ty.lane().bytes() as usize, |_| bits), self.size(value));
            let a = self.input(a);
            return self.define(member(family, ty), value, &[a, mask]);
        }
        // A scalar instruction copies its other lanes from an operand, and so waits for it.
        let mut inputs = if ty.is_vector() { vec![self.source(a)] } else { vec![self.input(a); 2] };
        let modes = [Unary::Nearest, Unary::Floor, Unary::Ceil, Unary::Trunc];
        inputs.extend(modes.iter().position(|&mode| mode == op).map(|mode| Arg::byte(mode as u8 | 8)));
        let code = match op {
            Unary::Abs if ty.bits() == 16 => VEX_Vpabsw_ymm_ymmm256,
            Unary::Abs => VEX_Vpabsd_ymm_ymmm256,
            Unary::Sqrt => member(floats::SQRT, ty),
            _ => member(floats::ROUND, ty),
        };
        self.define(code, value, &inputs);
    }

    fn vector_binary(&mut self, value: Value, op: Binary, a: Value, b: Value) {
        let ty = self.function.ty(value);
        let code = match op {
            Binary::And if let Some(inverse) = self.inverse_of(a) => {
                return self.three_operands(VEX_Vpandn_ymm_ymm_ymmm256, value, (inverse, b));
            }
            Binary::And if let Some(inverse) = self.inverse_of(b) => {
                return self.three_operands(VEX_Vpandn_ymm_ymm_ymmm256, value, (inverse, a));
            }
            Binary::Xor if self.inverse_of(value).is_some() && self.compares_floats(a) && self.facts[a].uses == 1 => {
                let result = self.register(value);
                return self.compare_floats(result, a, true, None);
            }
            Binary::Shl | Binary::UShr | Binary::SShr if let Some(count) = self.function.bits(b) => {
                let pair = match op {
                    Binary::Shl if ty.bits() == 16 => [VEX_Vpsllw_ymm_ymm_imm8; 2],
                    Binary::UShr if ty.bits() == 16 => [VEX_Vpsrlw_ymm_ymm_imm8; 2],
                    Binary::SShr if ty.bits() == 16 => [VEX_Vpsraw_ymm_ymm_imm8; 2],
                    Binary::Shl => [VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8],
                    Binary::UShr => [VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8],
                    _ => [VEX_Vpsrad_ymm_ymm_imm8; 2],
                };
                let a = self.input(a);
                return self.define(by_width(ty, pair), value, &[a, Arg::byte(count as u8)]);
            }
            _ => binary_code(op, ty),
        };
        self.three_operands(code, value, if op.is_commutative() { self.commute(a, b) } else { (a, b) });
    }

    pub(super) fn compares_floats(&self, value: Value) -> bool {
        let inst = &self.function[value];
        matches!(inst.op, Op::Compare(_)) && self.is_local(value) && self.function.ty(inst.args[0]).is_float()
    }

    /// Does a comparison of floats, or its inverse, giving a mask.
    pub(super) fn compare_floats(&mut self, result: VReg, comparison: Value, inverse: bool, under: Option<Arg>) {
        let inst = &self.function[comparison];
        // The predicate, and the one for the arguments the other way round.
        let predicates: [u8; 2] = match inst.op {
            Op::Compare(Condition::FEq) => [0, 0],
            Op::Compare(Condition::FLt) => [1, 14],
            Op::Compare(Condition::FLe) => [2, 13],
            Op::Compare(Condition::FNe) => [4, 4],
            _ => [3, 3],
        };
        let (a, b) = self.commute(inst.args[0], inst.args[1]);
        let predicate = predicates[usize::from(a != inst.args[0])] ^ if inverse { 4 } else { 0 };
        let result = Arg::Def(result, if self.program.is_wide { Size::Mask } else { self.size(a) });
        let args = [result, self.input(a), self.source(b), Arg::byte(predicate)];
        self.push(member(floats::COMPARE, self.function.ty(a)), &[&args, under.as_slice()].concat());
    }

    fn blend(&mut self, value: Value, condition: Value, then: Value, otherwise: Value) {
        let (ty, size, test) = (self.function.ty(value), self.size(value), &self.function[condition]);
        let mask = if ty.is_vector() {
            // A blend reads only the sign of each lane.
            let tests_sign = test.op == Op::Compare(Condition::SLt) && self.function.bits(test.args[1]) == Some(0);
            self.register(if tests_sign { test.args[0] } else { condition })
        } else if self.compares_floats(condition) && self.function.ty(test.args[0]) == ty {
            let mask = self.temporary(size);
            self.compare_floats(mask, condition, false, None);
            mask
        } else {
            let (ones, bit) = (self.temporary(Size::Qword), self.register(condition));
            self.push(Neg_rm64, &[Arg::Tied(ones, bit, Size::Qword)]);
            self.compute(VEX_Vmovq_xmm_rm64, size, &[Arg::Use(ones, Size::Qword)])
        };
        // The scalar form reads 16 bytes, so it cannot do a scalar's load.
        let then = if !ty.is_vector() && self.is_foldable(then) { self.input(then) } else { self.source(then) };
        let inputs = [self.input(otherwise), then, Arg::Use(mask, size)];
        let is_wide_mask = ty.is_bool() && ty.lanes == 4;
        self.define(member(floats::BLEND, if is_wide_mask { ty.with_scalar(Scalar::I64) } else { ty }), value, &inputs);
    }

    /// Chooses the form that overwrites an argument whose life ends here, so that accumulators need no moves.
    /// Under a mask, the other lanes keep the addend.
    pub(super) fn fma(&mut self, value: Value, args: [Value; 3], under: Option<Arg>) {
        let [(a, a_negated), (b, b_negated), addend] = args.map(|arg| match self.function[arg].op {
            Op::Unary(Unary::FNeg) => (self.function[arg].args[0], true),
            _ => (arg, false),
        });
        let (c, c_negated) = if under.is_some() { (args[2], false) } else { addend };
        let (a, b) = self.commute(a, b);
        // Best is a register that falls free, above all one carried round the loop. Next is one that has to be loaded anyway.
        let merit = |arg: Value| match self.is_foldable(arg) || self.function[self.root(arg)].op.is_constant() {
            true => 1,
            false if self.dies_here(arg) => 2 + u8::from(self.function[arg].op == Op::Param),
            false => 0,
        };
        let (factor, other) = if merit(b) > merit(a) { (b, a) } else { (a, b) };
        let (form, operands) = if under.is_some() || merit(c) >= merit(factor) {
            (2, [c, a, b])
        } else if self.memory_rank(other) > self.memory_rank(c) {
            (0, [factor, c, other])
        } else {
            (1, [factor, other, c])
        };
        let args = [self.tied(value, operands[0]), self.input(operands[1]), self.source(operands[2])];
        let signs = 2 * usize::from(a_negated != b_negated) + usize::from(c_negated);
        self.push(member(floats::FMA[signs][form], self.function.ty(value)), &[&args, under.as_slice()].concat());
    }

    fn cast_to_vector(&mut self, value: Value, cast: Cast, a: Value) {
        use Scalar::{F16, F32, F64, I8, I16, I32, I64};
        let (from, to) = (self.function.ty(a), self.function.ty(value));
        if !to.is_vector() {
            return self.cast_to_float(value, cast, a);
        }
        let code = match (cast, from.scalar, to.scalar) {
            (Cast::Truncate, ..) => return self.truncate(value, a),
            (_, F32, F16) => {
                let a = self.input(a);
                return self.define(VEX_Vcvtps2ph_xmmm128_ymm_imm8, value, &[a, Arg::byte(0)]);
            }
            (Cast::ZeroExtend, I8, I16) => VEX_Vpmovzxbw_ymm_xmmm128,
            (Cast::ZeroExtend, I8, _) => VEX_Vpmovzxbd_ymm_xmmm64,
            (Cast::ZeroExtend, I16, _) => VEX_Vpmovzxwd_ymm_xmmm128,
            (Cast::ZeroExtend, ..) => VEX_Vpmovzxdq_ymm_xmmm128,
            (_, I8, _) => VEX_Vpmovsxbd_ymm_xmmm64,
            (_, I16, _) => VEX_Vpmovsxwd_ymm_xmmm128,
            (_, I32, I64) => VEX_Vpmovsxdq_ymm_xmmm128,
            (_, I32, F32) => VEX_Vcvtdq2ps_ymm_ymmm256,
            (_, I32, F64) => VEX_Vcvtdq2pd_ymm_xmmm128,
            (_, F16, F32) => VEX_Vcvtph2ps_ymm_xmmm128,
            (_, F32, I32) => VEX_Vcvttps2dq_ymm_ymmm256,
            (_, F32, F64) => VEX_Vcvtps2pd_ymm_xmmm128,
            (_, F64, I32) => VEX_Vcvttpd2dq_xmm_ymmm256,
            (_, F64, F32) => VEX_Vcvtpd2ps_xmm_ymmm256,
            _ => unreachable!("{cast:?} from {from} to {to} is not legal"),
        };
        let a = self.source(a);
        self.define(code, value, &[a]);
    }

    /// Gathers the low bytes of 32-bit lanes within each half, and then brings the halves together.
    fn truncate(&mut self, value: Value, a: Value) {
        let bytes = self.function.ty(value).lane().bytes() as usize;
        let pattern = self.vector_bytes(1, |byte| ((byte / bytes * 4 + byte % bytes) % 16) as u64);
        let inputs = [self.input(a), self.constant_source(pattern, Size::Ymm)];
        let lower = self.compute(VEX_Vpshufb_ymm_ymm_ymmm256, Size::Ymm, &inputs);
        let halves = [lower, self.upper_half(lower)].map(|half| Arg::Use(half, Size::Xmm));
        self.define(
            if bytes == 1 { VEX_Vpunpckldq_xmm_xmm_xmmm128 } else { VEX_Vpunpcklqdq_xmm_xmm_xmmm128 },
            value,
            &halves,
        );
    }

    fn cast_to_float(&mut self, value: Value, cast: Cast, a: Value) {
        let (from, to) = (self.function.ty(a), self.function.ty(value));
        let code = match (cast, from.scalar) {
            (Cast::Bits, _) => {
                let a = self.source(a);
                return self.define(by_width(to, [VEX_Vmovd_xmm_rm32, VEX_Vmovq_xmm_rm64]), value, &[a]);
            }
            (_, Scalar::F16) => {
                let bits = Arg::Any(self.register(a), Size::Dword);
                let half = self.compute(VEX_Vmovd_xmm_rm32, Size::Xmm, &[bits]);
                return self.define(VEX_Vcvtph2ps_xmm_xmmm64, value, &[Arg::Use(half, Size::Xmm)]);
            }
            (Cast::Float, _) => {
                let code = by_width(to, [VEX_Vcvtsd2ss_xmm_xmm_xmmm64, VEX_Vcvtss2sd_xmm_xmm_xmmm32]);
                let a = self.input(a);
                return self.define(code, value, &[a, a]);
            }
            (_, Scalar::I32) => by_width(to, [VEX_Vcvtsi2ss_xmm_xmm_rm32, VEX_Vcvtsi2sd_xmm_xmm_rm32]),
            _ => by_width(to, [VEX_Vcvtsi2ss_xmm_xmm_rm64, VEX_Vcvtsi2sd_xmm_xmm_rm64]),
        };
        let zero = self.temporary(Size::Xmm);
        self.clear(zero);
        let inputs = [Arg::Use(zero, Size::Xmm), self.source(a)];
        self.define(code, value, &inputs);
    }
}

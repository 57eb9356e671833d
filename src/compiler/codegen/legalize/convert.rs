//! Casts, which may double or halve the number of parts.

use std::cmp::Ordering;

use super::integer::TWO_TO_52;
use super::{Legalizer, Parts};
use crate::compiler::ir::Binary::{Add, And, FAdd, FMul, FSub, Or, SMin, Shl, Sub, UShr, Xor};
use crate::compiler::ir::{Cast, Condition, Op, Scalar, Type, Value};
use crate::compiler::target::has_fma;

/// The difference between the exponent biases of a single and a half, in the place of a single's exponent.
const REBIAS: u64 = (127 - 15) << 23;

impl Legalizer<'_> {
    /// Casts parts whose lanes had the type `from` in the source. A mask has the lanes of the result.
    pub(super) fn convert(&mut self, cast: Cast, from: Type, to: Type, parts: &[Value]) -> Parts {
        use Scalar::{Bool, F16, F32, F64, I32, I64};
        let is_vector = self.b.ty(parts[0]).is_vector();
        let signed = matches!(cast, Cast::SignExtend | Cast::SignedToFloat);
        match (cast, from.scalar, to.scalar) {
            (Cast::Bits | Cast::Truncate, ..) if to.bits() < 32 && from.bits() < 64 => parts.into(),
            (Cast::Truncate, ..) if is_vector => {
                let unshifted: Option<Parts> = parts.iter().map(|&part| self.operand_beside(part, UShr, 32)).collect();
                let odd = usize::from(unshifted.is_some());
                let halves =
                    self.each(unshifted.as_deref().unwrap_or(parts), |this, part| this.reinterpret(Type::I32, part));
                halves.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], |lane| 2 * lane + odd)).collect()
            }
            (_, Bool, _) if is_vector => self.each(parts, |this, part| {
                let ones = this.reinterpret(this.part_type(to, false), part);
                if signed { ones } else { this.imm(And, ones, 1) }
            }),
            (Cast::Truncate, ..) | (_, Bool, _) => {
                self.each(parts, |this, part| this.cast(cast, this.part_type(to, false), part))
            }
            (Cast::ZeroExtend | Cast::SignExtend, ..) => {
                let words = self.each(parts, |this, part| this.extend(part, from.bits(), signed));
                if to.bits() == 64 { self.widen(cast, to, &words) } else { words }
            }
            (Cast::Float, F16, _) => self.each(parts, Self::half_to_single),
            (Cast::Float, _, F16) => self.each(parts, Self::single_to_half),
            _ if is_vector && self.features.rare_arithmetic => self.cast_parts(cast, from, to, parts),
            (Cast::UnsignedToFloat, I32, _) if parts.iter().all(|&part| self.fits(part, 31)) => {
                self.convert(Cast::SignedToFloat, from, to, parts)
            }
            (Cast::UnsignedToFloat, ..) if !is_vector => {
                self.each(parts, |this, part| this.unsigned_to_float(to, part))
            }
            (Cast::UnsignedToFloat, I32, F32) => self.each(parts, |this, part| {
                let halves = [this.imm(UShr, part, 16), this.imm(And, part, 0xffff)];
                let [upper, lower] = halves.map(|half| this.cast(Cast::SignedToFloat, to, half));
                let scale = this.float_like(upper, 65536.0);
                // The product is exact, so fusing it changes nothing.
                if has_fma() {
                    return this.emit(Op::Fma, this.b.ty(upper), &[upper, scale, lower]);
                }
                let upper = this.binary(FMul, upper, scale);
                this.binary(FAdd, upper, lower)
            }),
            (Cast::UnsignedToFloat, I32, _) => {
                let lowered = self.each(parts, |this, part| this.imm(Xor, part, from.sign_bit()));
                let doubles = self.widen(Cast::SignedToFloat, to, &lowered);
                let bias = self.float_like(doubles[0], from.sign_bit() as f64);
                self.each(&doubles, |this, double| this.binary(FAdd, double, bias))
            }
            (Cast::SignedToFloat | Cast::UnsignedToFloat, I64, F64) if is_vector => {
                self.each(parts, |this, part| this.long_to_double(signed, part))
            }
            (Cast::SignedToFloat | Cast::UnsignedToFloat, I64, _) if is_vector => {
                let doubles = self.each(parts, |this, part| {
                    let exact = this.fit_to_double(signed, part);
                    this.long_to_double(signed, exact)
                });
                self.narrow(Cast::Float, to, &doubles)
            }
            (Cast::FloatToSigned, _, I64) if is_vector => self.floats_to_longs(from, parts),
            _ => self.cast_parts(cast, from, to, parts),
        }
    }

    /// Most numbers fit 32 bits, whose cast the target has. Otherwise it goes lane by lane.
    fn floats_to_longs(&mut self, from: Type, parts: &[Value]) -> Parts {
        let words = self.cast_parts(Cast::FloatToSigned, from, Type::I32, parts);
        let least = words[1..].iter().fold(words[0], |least, &part| self.binary(SMin, least, part));
        let overflowed = self.like(least, Type::I32.sign_bit());
        let fits = self.compare(Condition::SLt, overflowed, least);
        let all_fit = self.emit(Op::All, Type::BOOL, &[fits]);
        let by_lane = |this: &mut Self| {
            let mut lanes = Vec::new();
            for &part in parts {
                for lane in 0..this.b.ty(part).lanes {
                    let float = this.extract(part, lane);
                    lanes.push(this.cast(Cast::FloatToSigned, Type::I64, float));
                }
            }
            lanes.chunks(usize::from(this.features.lanes / 2)).map(|lanes| this.pack(lanes)).collect()
        };
        self.usually(all_fit, |this| this.widen(Cast::SignExtend, Type::I64, &words), by_lane)
    }

    /// A cast that the target has.
    fn cast_parts(&mut self, cast: Cast, from: Type, to: Type, parts: &[Value]) -> Parts {
        match from.bits().cmp(&to.bits()) {
            Ordering::Less => self.widen(cast, to, parts),
            Ordering::Greater => self.narrow(cast, to, parts),
            Ordering::Equal => self.each(parts, |this, part| this.cast(cast, to, part)),
        }
    }

    pub(super) fn each(&mut self, parts: &[Value], mut each: impl FnMut(&mut Self, Value) -> Value) -> Parts {
        parts.iter().map(|&part| each(self, part)).collect()
    }

    /// A cast from 32- to 64-bit lanes that the target has.
    pub(super) fn widen(&mut self, cast: Cast, to: Type, parts: &[Value]) -> Parts {
        let halves: Parts = match self.b.ty(parts[0]).is_vector() {
            true => parts.iter().flat_map(|&part| [0, 1].map(|half| self.loaded_half(part, half))).collect(),
            false => parts.into(),
        };
        self.each(&halves, |this, half| this.cast(cast, to, half))
    }

    /// A cast from 64- to 32-bit lanes that the target has.
    fn narrow(&mut self, cast: Cast, to: Type, parts: &[Value]) -> Parts {
        let halves = self.each(parts, |this, part| this.cast(cast, to, part));
        if self.b.ty(parts[0]).is_vector() { self.join_pairs(&halves) } else { halves }
    }

    fn unsigned_to_float(&mut self, to: Type, a: Value) -> Value {
        let long = self.cast(Cast::ZeroExtend, Type::I64, a);
        if self.fits(long, 63) {
            return self.cast(Cast::SignedToFloat, to, long);
        }
        // A number past the signed range is halved, keeping its last bit for the rounding.
        let (zero, half, odd) = (self.like(a, 0), self.imm(UShr, a, 1), self.imm(And, a, 1));
        let (large, half) = (self.compare(Condition::SLt, a, zero), self.binary(Or, half, odd));
        let signed = self.select(large, half, a);
        let float = self.cast(Cast::SignedToFloat, to, signed);
        let doubled = self.binary(FAdd, float, float);
        self.select(large, doubled, float)
    }

    /// Places each half in the significand of a power of two, so that one addition does all the rounding.
    fn long_to_double(&mut self, signed: bool, a: Value) -> Value {
        if signed && self.b[a].op == Op::Cast(Cast::SignExtend) {
            return self.cast(Cast::SignedToFloat, Type::F64, self.b[a].args[0]);
        }
        let upper_magic = 0x453 << 52 | u64::from(signed) << 31;
        let (upper, lower) = (self.imm(UShr, a, 32), self.imm(And, a, u32::MAX.into()));
        let [upper, lower] = [(upper, upper_magic), (lower, TWO_TO_52)].map(|(half, magic)| {
            let bits = self.imm(Xor, half, magic);
            self.cast(Cast::Bits, Type::F64, bits)
        });
        let excess = self.float_like(upper, f64::from_bits(upper_magic) + f64::from_bits(TWO_TO_52));
        let upper = self.binary(FSub, upper, excess);
        self.binary(FAdd, upper, lower)
    }

    /// Rounds to odd the integers that a double cannot hold, so that a second rounding does no harm.
    fn fit_to_double(&mut self, signed: bool, a: Value) -> Value {
        const DROPPED: u64 = (1 << 11) - 1;
        let dropped = self.imm(And, a, DROPPED);
        let carry = self.imm(Add, dropped, DROPPED);
        let sticky = self.binary(Or, a, carry);
        let rounded = self.imm(And, sticky, !DROPPED);
        let raised = self.imm(Add, a, u64::from(signed) << 52);
        let (excess, zero) = (self.imm(UShr, raised, 53), self.like(a, 0));
        let fits = self.compare(Condition::Eq, excess, zero);
        self.select(fits, a, rounded)
    }

    fn is_below(&mut self, a: Value, limit: u64) -> Value {
        let limit = self.like(a, limit);
        self.compare(Condition::SLt, a, limit)
    }

    fn half_to_single(&mut self, a: Value) -> Value {
        if self.features.half_conversion {
            let bits = self.cast(Cast::Truncate, Type::I16, a);
            let half = self.cast(Cast::Bits, Type::F16, bits);
            return self.cast(Cast::Float, Type::F32, half);
        }
        let (magnitude, sign) = (self.imm(And, a, 0x7fff), self.imm(And, a, 0x8000));
        let placed = self.imm(Shl, magnitude, 13);
        let (normal, not_finite) = (self.imm(Add, placed, REBIAS), self.imm(Add, placed, 2 * REBIAS));
        let units = self.cast(Cast::SignedToFloat, Type::F32, magnitude);
        let unit = self.float_like(units, 1.0 / f64::from(1 << 24));
        let subnormal = self.binary(FMul, units, unit);
        let subnormal = self.cast(Cast::Bits, Type::I32, subnormal);
        let (is_subnormal, is_finite) = (self.is_below(magnitude, 0x400), self.is_below(magnitude, 0x7c00));
        let bits = self.select(is_finite, normal, not_finite);
        let (bits, sign) = (self.select(is_subnormal, subnormal, bits), self.imm(Shl, sign, 16));
        let bits = self.binary(Or, bits, sign);
        self.cast(Cast::Bits, Type::F32, bits)
    }

    fn single_to_half(&mut self, a: Value) -> Value {
        if self.features.half_conversion {
            let half = self.cast(Cast::Float, Type::F16, a);
            let bits = self.cast(Cast::Bits, Type::I16, half);
            return self.cast(Cast::ZeroExtend, Type::I32, bits);
        }
        let bits = self.cast(Cast::Bits, Type::I32, a);
        let (magnitude, upper) = (self.imm(And, bits, 0x7fff_ffff), self.imm(UShr, bits, 16));
        let kept = self.imm(UShr, magnitude, 13);
        let (odd, raised) = (self.imm(And, kept, 1), self.imm(Sub, magnitude, REBIAS - 0xfff));
        let rounded = self.binary(Add, raised, odd);
        let normal = self.imm(UShr, rounded, 13);
        // The last place of 0.5 is worth the least half, so the addition rounds a subnormal.
        let (absolute, one_half) = (self.cast(Cast::Bits, Type::F32, magnitude), self.float_like(a, 0.5));
        let sum = self.binary(FAdd, absolute, one_half);
        let sum = self.cast(Cast::Bits, Type::I32, sum);
        let mut result = self.imm(Sub, sum, 0.5f32.to_bits().into());
        let [infinity, nan] = [0x7c00, 0x7e00].map(|special| self.like(bits, special));
        for (limit, above) in [(0x3880_0000, normal), (0x4780_0000, infinity), (0x7f80_0001, nan)] {
            let is_below = self.is_below(magnitude, limit);
            result = self.select(is_below, result, above);
        }
        let sign = self.imm(And, upper, 0x8000);
        self.binary(Or, result, sign)
    }
}

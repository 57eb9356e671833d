//! What each lane-wise operation computes, on the bits of one lane.

use half::f16;

use super::{Binary, Cast, Condition, Op, Scalar, Type, Unary};

/// The result of a lane-wise operation of type `ty`, whose first argument has type `operand`.
pub fn lane(op: Op, ty: Type, operand: Type, args: &[u64]) -> u64 {
    let bits = match (op, args) {
        (Op::Unary(op), &[a]) => unary(op, ty, a),
        (Op::Binary(op, _), &[a, b]) => binary(op, ty, a, b),
        (Op::Compare(condition), &[a, b]) => compare(condition, operand, a, b).into(),
        (Op::Cast(kind), &[a]) => cast(kind, ty, operand, a),
        (Op::Select, &[condition, a, b]) => [b, a][condition as usize],
        (Op::Fma, &[a, b, c]) => {
            let [a, b, c] = [a, b, c].map(|bits| float_value(ty, bits));
            let single = ty.scalar == Scalar::F32;
            float_bits(ty, if single { libm::fmaf(a as f32, b as f32, c as f32).into() } else { libm::fma(a, b, c) })
        }
        _ => unreachable!("{op:?} with {} arguments is not lane-wise", args.len()),
    };
    bits & ty.ones()
}

pub fn float_value(ty: Type, bits: u64) -> f64 {
    match ty.scalar {
        Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

pub fn float_bits(ty: Type, value: f64) -> u64 {
    match ty.scalar {
        Scalar::F16 => {
            // `half` narrows through a single, so the bits that a single drops must stick to its last one.
            const DROPPED: u64 = (1 << 29) - 1;
            let odd = (value.to_bits() | ((value.to_bits() & DROPPED) + DROPPED)) & !DROPPED;
            f16::from_f32(f64::from_bits(odd) as f32).to_bits().into()
        }
        Scalar::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn unary(op: Unary, ty: Type, a: u64) -> u64 {
    let float = |function: fn(f64) -> f64| float_bits(ty, function(float_value(ty, a)));
    match op {
        Unary::Abs => ty.signed(a).unsigned_abs(),
        Unary::LeadingZeros => (a.leading_zeros() - (64 - ty.bits())).into(),
        Unary::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        Unary::CountOnes => a.count_ones().into(),
        Unary::FNeg => a ^ ty.sign_bit(),
        Unary::FAbs => a & !ty.sign_bit(),
        Unary::Sqrt => float(f64::sqrt),
        Unary::Floor => float(libm::floor),
        Unary::Ceil => float(libm::ceil),
        Unary::Trunc => float(libm::trunc),
        Unary::Nearest => float(libm::roundeven),
    }
}

fn binary(op: Binary, ty: Type, a: u64, b: u64) -> u64 {
    let (signed_a, signed_b, width) = (ty.signed(a), ty.signed(b), u64::from(ty.bits()));
    let signed_divisor = if b == 0 || (a == ty.sign_bit() && signed_b == -1) { 1 } else { signed_b };
    let count = b % width;
    // A double has over twice the digits of a single, so rounding twice does no harm.
    let float = |function: fn(f64, f64) -> f64| float_bits(ty, function(float_value(ty, a), float_value(ty, b)));
    match op {
        Binary::Add | Binary::Offset => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        Binary::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Binary::SDiv => (signed_a / signed_divisor) as u64,
        Binary::SRem => (signed_a % signed_divisor) as u64,
        Binary::UDiv => a / b.max(1),
        Binary::URem => a % b.max(1),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::SShr => (signed_a >> count) as u64,
        Binary::UShr => a >> count,
        Binary::RotateLeft => (a << count) | (a >> ((width - count) % width)),
        Binary::SMin => signed_a.min(signed_b) as u64,
        Binary::SMax => signed_a.max(signed_b) as u64,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::FAdd => float(|a, b| a + b),
        Binary::FSub => float(|a, b| a - b),
        Binary::FMul => float(|a, b| a * b),
        Binary::FDiv => float(|a, b| a / b),
        Binary::FLesser => [b, a][usize::from(compare(Condition::FLt, ty, a, b))],
        Binary::FGreater => [b, a][usize::from(compare(Condition::FLt, ty, b, a))],
    }
}

fn compare(condition: Condition, ty: Type, a: u64, b: u64) -> bool {
    let (x, y) = (float_value(ty, a), float_value(ty, b));
    match condition {
        Condition::Eq => a == b,
        Condition::Ne => a != b,
        Condition::SLt => ty.signed(a) < ty.signed(b),
        Condition::SLe => ty.signed(a) <= ty.signed(b),
        Condition::ULt => a < b,
        Condition::ULe => a <= b,
        Condition::FEq => x == y,
        Condition::FNe => x != y,
        Condition::FLt => x < y,
        Condition::FLe => x <= y,
        Condition::Unordered => x.is_nan() || y.is_nan(),
    }
}

fn cast(kind: Cast, to: Type, from: Type, a: u64) -> u64 {
    let to_float = |number: i128| match to.scalar {
        Scalar::F32 => (number as f32).to_bits().into(),
        _ => float_bits(to, number as f64),
    };
    match kind {
        Cast::Bits | Cast::Truncate | Cast::ZeroExtend => a,
        Cast::SignExtend => from.signed(a) as u64,
        Cast::Float => float_bits(to, float_value(from, a)),
        Cast::SignedToFloat => to_float(from.signed(a).into()),
        Cast::UnsignedToFloat => to_float(a.into()),
        Cast::FloatToSigned => {
            let value = float_value(from, a);
            if value.abs() < to.sign_bit() as f64 { value as i64 as u64 } else { to.sign_bit() }
        }
    }
}

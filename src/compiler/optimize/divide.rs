//! Division by a constant as a multiplication, after Granlund and Montgomery, "Division by Invariant
//! Integers using Multiplication".

use crate::compiler::ir::{Binary, Builder, Value};

/// The quotient or remainder, if the operation is a division of 32 or 64 bits by a constant above 1.
pub fn divide_by_constant(b: &mut Builder, op: Binary, dividend: Value, divisor: Value) -> Option<Value> {
    let number = b.signed(divisor).filter(|&number| number > 1 && b.ty(divisor).bits() >= 32)? as u64;
    let quotient = match op {
        Binary::UDiv | Binary::URem => unsigned(b, dividend, number),
        Binary::SDiv | Binary::SRem => signed(b, dividend, number),
        _ => return None,
    };
    if matches!(op, Binary::UDiv | Binary::SDiv) {
        return Some(quotient);
    }
    let whole = b.binary(Binary::Mul, quotient, divisor);
    Some(b.binary(Binary::Sub, dividend, whole))
}

fn unsigned(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let (width, log) = (b.ty(dividend).bits(), divisor.next_power_of_two().ilog2());
    let power = 1u128 << (width + log - 1);
    let multiplier = power.div_ceil(divisor.into());
    if multiplier * u128::from(divisor) - power <= 1 << (log - 1) {
        let high = b.binary_imm(Binary::UMulHigh, dividend, multiplier as i64);
        return b.binary_imm(Binary::UShr, high, i64::from(log) - 1);
    }
    // The exact multiplier has one bit too many, which is added back by halves.
    let high = b.binary_imm(Binary::UMulHigh, dividend, (2 * power).div_ceil(divisor.into()) as i64);
    let rest = b.binary(Binary::Sub, dividend, high);
    let half = b.binary_imm(Binary::UShr, rest, 1);
    let sum = b.binary(Binary::Add, half, high);
    b.binary_imm(Binary::UShr, sum, i64::from(log) - 1)
}

fn signed(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let (width, log) = (b.ty(dividend).bits(), divisor.next_power_of_two().ilog2());
    let sign = b.binary_imm(Binary::SShr, dividend, i64::from(width) - 1);
    if divisor.is_power_of_two() {
        let bias = b.binary_imm(Binary::UShr, if log == 1 { dividend } else { sign }, (width - log).into());
        let biased = b.binary(Binary::Add, dividend, bias);
        return b.binary_imm(Binary::SShr, biased, log.into());
    }
    // The multiplier is above the signed range, so the product falls short by one dividend.
    let multiplier = (1u128 << (width + log - 1)) / u128::from(divisor) + 1;
    let high = b.binary_imm(Binary::SMulHigh, dividend, multiplier as i64);
    let sum = b.binary(Binary::Add, high, dividend);
    let floor = b.binary_imm(Binary::SShr, sum, i64::from(log) - 1);
    b.binary(Binary::Sub, floor, sign)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::compiler::ir::{Function, Op, Type, evaluate};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        /// With a constant dividend, the builder folds the whole sequence.
        #[test]
        fn agrees_with_division(wide: bool, bits: u64, divisor: u64, shift in 1..63u32, near in -1..=1i64, op in 0..4usize) {
            let ty = if wide { Type::I64 } else { Type::I32 };
            let op = [Binary::SDiv, Binary::UDiv, Binary::SRem, Binary::URem][op];
            let divisor = (divisor >> shift & ty.ones() >> 1).max(2);
            let multiple = ((bits & ty.ones()) / divisor * divisor).wrapping_add_signed(near);
            for dividend in [bits, multiple, multiple.wrapping_neg(), ty.sign_bit(), ty.ones(), ty.ones() >> 1] {
                let mut b = Builder::new(Function::new("", &[], &[]));
                let [x, y] = [dividend, divisor].map(|number| b.constant(ty, number));
                let got = divide_by_constant(&mut b, op, x, y).and_then(|result| b.bits(result));
                let expected = evaluate::lane(Op::Binary(op, <_>::default()), ty, ty, &[dividend & ty.ones(), divisor]);
                prop_assert_eq!(got, Some(expected));
            }
        }
    }
}

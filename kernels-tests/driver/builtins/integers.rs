//! The integer functions, against 128-bit arithmetic.

use super::{INTEGERS, Random, saturated, wrapped};
use crate::harness::{Device, for_each_generator};

/// Each formula with its value, which is then cut to the type. `at` and `count` name a field of bits.
fn expected([x, y, z]: [i128; 3], bits: u32, signed: bool) -> Vec<(&'static str, i128)> {
    let [ux, uy, uz] = [x, y, z].map(|value| wrapped(value, bits, false) as u128);
    let at = uy as u32 % bits;
    let count = uz as u32 % (bits - at + 1);
    let field = (x >> at) & ((1 << count) - 1);
    let high = if signed { (x * y) >> bits } else { ((ux * uy) >> bits) as i128 };
    vec![
        ("abs(x)", x.abs()),
        ("abs_diff(x, y)", (x - y).abs()),
        ("add_sat(x, y)", saturated(x + y, bits, signed)),
        ("sub_sat(x, y)", saturated(x - y, bits, signed)),
        ("hadd(x, y)", (x + y) >> 1),
        ("rhadd(x, y)", (x + y + 1) >> 1),
        ("clamp(x, min(y, z), max(y, z))", x.clamp(y.min(z), y.max(z))),
        ("clz(x)", (ux.leading_zeros() + bits - 128).into()),
        ("ctz(x)", ux.trailing_zeros().min(bits).into()),
        ("popcount(x)", ux.count_ones().into()),
        ("mad_hi(x, y, z)", high + z),
        ("mad_sat(x, y, z)", saturated(x.saturating_mul(y).saturating_add(z), bits, signed)),
        ("rotate(x, y)", ((ux << at) | (ux >> (bits - at))) as i128),
        ("bitselect(x, y, z)", (x & !z) | (y & z)),
        ("bit_reverse(x)", (ux.reverse_bits() >> (128 - bits)) as i128),
        ("bitfield_extract_unsigned(x, at, count)", field),
        ("bitfield_extract_signed(x, at, count)", if count == 0 { 0 } else { wrapped(field, count, true) }),
        ("bitfield_insert(x, z, at, count)", x ^ ((field ^ (z & ((1 << count) - 1))) << at)),
    ]
}

#[test]
fn every_type_agrees_with_wide_arithmetic() {
    for_each_generator(|| {
        let (device, mut random) = (Device::open(), Random(2));
        for (ty, bits, signed) in INTEGERS {
            let formulas = expected([0; 3], bits, signed);
            let stores = formulas.iter().enumerate().map(|(at, (formula, _))| format!("p[{at}] = ({ty}){formula};"));
            let source = format!(
                "kernel void k(global long *p) {{
                    p += {} * get_global_id(0);
                    {ty} x = p[0], y = p[1], z = p[2];
                    uint at = y & ({bits} - 1), count = (uint)(z & (~0ul >> (64 - {bits}))) % ({bits} - at + 1);
                    {}
                }}",
                formulas.len(),
                String::from_iter(stores)
            );
            let inputs: Vec<i64> = (0..1000 * formulas.len()).map(|_| random.integer()).collect();
            let results = device.run(&device.build(source, "-cl-std=CL3.0"), &[1000], &[], &inputs);
            for (input, results) in inputs.chunks(formulas.len()).zip(results.chunks(formulas.len())) {
                let args = [0, 1, 2].map(|at| wrapped(input[at].into(), bits, signed));
                for ((formula, value), &got) in expected(args, bits, signed).into_iter().zip(results) {
                    assert_eq!(got, wrapped(value, bits, signed) as i64, "{ty} {formula} of {args:?}");
                }
            }
        }
    });
}

//! Every `convert_*` between scalars in every rounding mode, against exact arithmetic.

use super::{FLOATS, INTEGERS, Random, saturated, wrapped};
use crate::harness::{Device, for_each_generator};

const MODES: [&str; 4] = ["rte", "rtz", "rtp", "rtn"];
const ITEMS: usize = 400;

/// `significand * 2^exponent`, rounded to a whole number of units of `2^unit`.
fn in_units((significand, exponent): (i128, i32), unit: i32, mode: &str) -> i128 {
    if exponent >= unit {
        return significand << (exponent - unit).min(66);
    }
    let shift = (unit - exponent).min(100);
    let (below, rest, half) = (significand >> shift, significand & ((1 << shift) - 1), 1 << (shift - 1));
    let goes_up = match mode {
        "rte" => rest > half || (rest == half && below & 1 == 1),
        "rtz" => significand < 0,
        _ => mode == "rtp",
    };
    below + i128::from(rest != 0 && goes_up)
}

fn to_float(value: (i128, i32), digits: i32, top: i32, mode: &str) -> f64 {
    let magnitude = value.0.unsigned_abs().checked_ilog2().unwrap_or(0) as i32 + value.1;
    let unit = magnitude.max(1 - top) - digits + 1;
    let rounded = libm::ldexp(in_units(value, unit, mode) as f64, unit).copysign(value.0 as f64);
    let greatest = libm::ldexp(2.0 - libm::ldexp(1.0, 1 - digits), top);
    let may_overflow = mode == "rte" || mode == if value.0 < 0 { "rtn" } else { "rtp" };
    if rounded.abs() > greatest && may_overflow { rounded * f64::INFINITY } else { rounded.clamp(-greatest, greatest) }
}

/// The bits that the kernel stores for each conversion. Floats are stored as doubles.
fn expected(exact: Result<(i128, i32), f64>) -> Vec<(String, i64)> {
    let mut results = Vec::new();
    for mode in MODES {
        for (ty, bits, signed) in INTEGERS {
            let whole = exact.map_or_else(|special| special as i128, |value| in_units(value, 0, mode));
            results.push((format!("convert_{ty}_sat_{mode}(x)"), saturated(whole, bits, signed) as i64));
        }
        for (ty, digits, top) in FLOATS {
            let rounded = exact.map_or_else(|special| special, |value| to_float(value, digits, top, mode));
            results.push((format!("bits(convert_{ty}_{mode}(x))"), rounded.to_bits() as i64));
        }
    }
    results
}

/// The kernel narrows each input to the type and stores it back, ahead of its conversions.
fn check(device: &Device, ty: &str, inputs: &[i64], exact: impl Fn(i64) -> Result<(i128, i32), f64>) {
    let formulas = expected(Ok((0, 0)));
    let stores = formulas.iter().enumerate().map(|(at, (formula, _))| format!("p[1 + {at}] = {formula};"));
    let [load, store] = if FLOATS.iter().any(|float| float.0 == ty) { ["as_double", "bits"] } else { ["", ""] };
    let row = 1 + formulas.len();
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        long bits(double x) {{ return isnan(x) ? {} : as_long(x); }}
        kernel void k(global long *p) {{ p += {row} * get_global_id(0); {ty} x = {load}(*p); *p = {store}(x); {} }}",
        f64::NAN.to_bits(),
        String::from_iter(stores)
    );
    let rows: Vec<i64> = inputs.iter().flat_map(|&input| vec![input; row]).collect();
    for results in device.run(&device.build(source, ""), &[inputs.len()], &[], &rows).chunks(row) {
        let input = exact(results[0]);
        for ((formula, bits), &got) in expected(input).into_iter().zip(&results[1..]) {
            assert_eq!(got, bits, "{formula} of the {ty} {input:?}");
        }
    }
}

#[test]
fn integers_convert_exactly() {
    for_each_generator(|| {
        let (device, mut random) = (Device::open(), Random(3));
        for (ty, bits, signed) in INTEGERS {
            let inputs: Vec<i64> = (0..ITEMS).map(|_| random.integer()).collect();
            check(&device, ty, &inputs, |input| Ok((wrapped(input.into(), bits, signed), 0)));
        }
    });
}

#[test]
fn floats_convert_exactly() {
    for_each_generator(|| {
        let (device, mut random) = (Device::open(), Random(4));
        let specials = [0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324, 65519.9, -65520.0];
        let drawn = (0..4 * ITEMS).map(|at| libm::ldexp(random.integer() as f64, [0, -1, -30, -160, 90][at % 5]));
        let inputs: Vec<i64> = specials.into_iter().chain(drawn).map(|x| x.to_bits() as i64).collect();
        for (ty, ..) in FLOATS {
            check(&device, ty, &inputs, |input| {
                let x = f64::from_bits(input as u64);
                let (fraction, exponent) = libm::frexp(x);
                if x.is_finite() && x != 0.0 { Ok((libm::ldexp(fraction, 53) as i128, exponent - 53)) } else { Err(x) }
            });
        }
    });
}

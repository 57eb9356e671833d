//! The accuracy and the edge cases of the maths functions, against C's `long double` ones.
//!
//! `MATH_SAMPLES=400000 cargo test --test driver builtins::math -- --nocapture` prints the figures for the
//! table in `docs/built-ins.md`.

use std::f64::consts::FRAC_PI_2;
use std::fmt::Write;

use super::{FLOATS, Random};
use crate::harness::{Device, command, generators, isolated, scratch_file, try_pipe};

/// A formula in OpenCL C, the same in C, and the specification's limits for half, float and double.
/// `n` is `y` as an `int`, and `t` and `e` take second results.
const FUNCTIONS: &[(&str, &str, [f64; 3])] = &[
    ("exp(x)", "expl(x)", [2.0, 3.0, 3.0]),
    ("exp2(x)", "exp2l(x)", [2.0, 3.0, 3.0]),
    ("exp10(x)", "exp10l(x)", [2.0, 3.0, 3.0]),
    ("expm1(x)", "expm1l(x)", [2.0, 3.0, 3.0]),
    ("log(x)", "logl(x)", [2.0, 3.0, 3.0]),
    ("log2(x)", "log2l(x)", [2.0, 3.0, 3.0]),
    ("log10(x)", "log10l(x)", [2.0, 3.0, 3.0]),
    ("log1p(x)", "log1pl(x)", [2.0; 3]),
    ("pow(x, y)", "powl(x, y)", [4.0, 16.0, 16.0]),
    ("pow(x, 7)", "powl(x, 7)", [4.0, 16.0, 16.0]),
    ("powr(x, y)", "positive_power(x, y)", [4.0, 16.0, 16.0]),
    ("pown(x, n)", "powl(x, n)", [4.0, 16.0, 16.0]),
    ("rootn(x, n)", "root(x, n)", [4.0, 16.0, 16.0]),
    ("sqrt(x)", "sqrtl(x)", EXACT),
    ("rsqrt(x)", "1 / sqrtl(x)", [1.0, 2.0, 2.0]),
    ("cbrt(x)", "cbrtl(x)", [2.0; 3]),
    ("hypot(x, y)", "hypotl(x, y)", [2.0, 4.0, 4.0]),
    ("sin(x)", "sinl(x)", [2.0, 4.0, 4.0]),
    ("cos(x)", "cosl(x)", [2.0, 4.0, 4.0]),
    ("sincos(x, &t)", "sinl(x)", [2.0, 4.0, 4.0]),
    ("(sincos(x, &t), t)", "cosl(x)", [2.0, 4.0, 4.0]),
    ("tan(x)", "tanl(x)", [2.0, 5.0, 5.0]),
    ("sinpi(x)", "sine_of_half_turns(x)", [2.0, 4.0, 4.0]),
    ("cospi(x)", "cosine_of_half_turns(x)", [2.0, 4.0, 4.0]),
    ("tanpi(x)", "sine_of_half_turns(x) / cosine_of_half_turns(x)", [2.0, 6.0, 6.0]),
    ("asin(x)", "asinl(x)", [2.0, 4.0, 4.0]),
    ("acos(x)", "acosl(x)", [2.0, 4.0, 4.0]),
    ("atan(x)", "atanl(x)", [2.0, 5.0, 5.0]),
    ("atan2(x, y)", "atan2l(x, y)", [2.0, 6.0, 6.0]),
    ("asinpi(x)", "asinl(x) / M_PIl", [2.0, 5.0, 5.0]),
    ("acospi(x)", "acosl(x) / M_PIl", [2.0, 5.0, 5.0]),
    ("atanpi(x)", "atanl(x) / M_PIl", [2.0, 5.0, 5.0]),
    ("atan2pi(x, y)", "atan2l(x, y) / M_PIl", [2.0, 6.0, 6.0]),
    ("sinh(x)", "sinhl(x)", [2.0, 4.0, 4.0]),
    ("cosh(x)", "coshl(x)", [2.0, 4.0, 4.0]),
    ("tanh(x)", "tanhl(x)", [2.0, 5.0, 5.0]),
    ("asinh(x)", "asinhl(x)", [2.0, 4.0, 4.0]),
    ("acosh(x)", "acoshl(x)", [2.0, 4.0, 4.0]),
    ("atanh(x)", "atanhl(x)", [2.0, 5.0, 5.0]),
    ("erf(x)", "erfl(x)", [4.0, 16.0, 16.0]),
    ("erfc(x)", "erfcl(x)", [4.0, 16.0, 16.0]),
    ("tgamma(x)", "tgammal(x)", [4.0, 16.0, 16.0]),
    // The specification sets no limit for lgamma, whose roots below zero no library meets closely.
    ("lgamma(fabs(x))", "lgammal(fabsl(x))", [16.0; 3]),
    ("(lgamma_r(x, &e), e)", "x <= 0 && x == truncl(x) ? 0 : (lgammal_r(x, &e), e)", EXACT),
    ("fmod(x, y)", "fmodl(x, y)", EXACT),
    ("remainder(x, y)", "remainderl(x, y)", EXACT),
    ("(remquo(x, y, &e), e % 8)", "isnan(remquol(x, y, &e)) ? 0 : e % 8", EXACT),
    ("ldexp(x, n)", "ldexpl(x, n)", EXACT),
    ("frexp(x, &e)", "frexpl(x, &e)", EXACT),
    ("(frexp(x, &e), e)", "(frexpl(x, &e), isfinite(x) ? e : 0)", EXACT),
    ("logb(x)", "logbl(x)", EXACT),
    ("ilogb(x)", "x == 0 ? -0x1p31 : isfinite(x) ? ilogbl(x) : 0x7fffffff", EXACT),
    ("round(x)", "roundl(x)", EXACT),
    ("modf(x, &t)", "modfl(x, &y)", EXACT),
    (
        "fract(x, &t)",
        "x == 0 || isinf(x) ? copysignl(0, x) : isnan(x) ? x : fminl(x - floorl(x), 1 - ldexpl(1, -digits))",
        EXACT,
    ),
    ("nextafter(x, y)", "neighbour(x, y, digits, top)", EXACT),
    ("fdim(x, y)", "fdiml(x, y)", EXACT),
    ("fma(x, y, x)", "fmal(x, y, x)", EXACT),
];

/// Correctly rounded, with room for the reference's own rounding.
const EXACT: [f64; 3] = [0.501; 3];

/// Every pair of special values, and then pairs drawn from where the functions are hardest.
fn inputs(digits: i32, top: i32, samples: usize) -> Vec<[f64; 3]> {
    let power = |exponent: i32| libm::ldexp(1.0, exponent);
    let (epsilon, greatest) = (power(-digits), (2.0 - power(1 - digits)) * power(top));
    let magnitudes = [0.0, power(2 - top - digits), power(1 - top), 0.5, 1.0 - epsilon, 1.0, 1.5, 2.0, 3.0, 10.0];
    let magnitudes = magnitudes.into_iter().chain([power(digits) - 1.0, greatest, f64::INFINITY, f64::NAN]);
    let specials: Vec<f64> = magnitudes.flat_map(|x| [x, -x]).collect();
    let mut pairs: Vec<_> = specials.iter().flat_map(|&x| specials.iter().map(move |&y| [x, y, 0.0])).collect();
    let mut random = Random(1);
    let mut draw = || {
        let (kind, share, other) = (random.bits() % 8, random.real(), random.real());
        match kind {
            0 => libm::ldexp(share, (other * f64::from(top + digits)) as i32),
            1 => 1.0 + share * power((other.abs() * -f64::from(digits)) as i32),
            2 => (share * power((other.abs() * f64::from(digits)) as i32)).round() * FRAC_PI_2,
            3 => share * f64::from(top + digits),
            4 => share * 30.0,
            5 => share * 4.0,
            _ => share * 1.5,
        }
    };
    pairs.extend((0..samples).map(|index| {
        let (x, y) = (draw(), draw());
        // Every other pair makes a power with a result that is in range.
        [x, if index % 2 == 0 { y } else { y / x.abs().log2() }, 0.0]
    }));
    pairs
}

fn compile_reference() -> libloading::Library {
    let mut source = include_str!("reference.c").to_string();
    for (index, (_, formula, _)) in FUNCTIONS.iter().enumerate() {
        writeln!(source, "MEASURE({index}, {formula})").unwrap();
    }
    let path = scratch_file(&format!("reference-{}.so", std::process::id()));
    let mut compiler = command("cc");
    try_pipe(compiler.args(["-shared", "-fPIC", "-xc", "-", "-lm", "-o"]).arg(&path), source.as_bytes()).unwrap();
    // SAFETY: the library has no constructors.
    let library = unsafe { libloading::Library::new(&path) }.unwrap();
    std::fs::remove_file(path).unwrap();
    library
}

/// Prints each function's worst errors, and a checksum of all the results.
fn measure() {
    let (device, reference) = (Device::open(), compile_reference());
    let samples = std::env::var("MATH_SAMPLES").map_or(3000, |count| count.parse().unwrap());
    let inputs = FLOATS.map(|(_, digits, top)| inputs(digits, top, samples));
    let mut failures = String::new();
    for (index, (formula, _, limits)) in FUNCTIONS.iter().enumerate() {
        type Measure = extern "C" fn(f64, f64, f64, i32, i32) -> f64;
        // SAFETY: `MEASURE` defines a function of this type.
        let error = unsafe { reference.get::<Measure>(format!("measure_{index}").as_bytes()) }.unwrap();
        let mut checksum = crc32fast::Hasher::new();
        print!("| `{formula}` |");
        for (((ty, digits, top), limit), inputs) in FLOATS.into_iter().zip(limits).zip(&inputs) {
            let source = format!(
                "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
                kernel void k(global double *p) {{
                    p += 3 * get_global_id(0);
                    {ty} x = p[0], y = p[1], t;
                    int n = fabs((double)y) < 2e9 ? (int)y : 0, e;
                    p[0] = x, p[1] = y, p[2] = {formula};
                }}"
            );
            let results = device.run(&device.build(source, ""), &[inputs.len()], &[], inputs);
            results.iter().filter(|row| !row[2].is_nan()).for_each(|row| checksum.update(&row[2].to_le_bytes()));
            let errors = results.iter().map(|&[x, y, got]| (error(x, y, got, digits, top), [x, y, got]));
            let (worst, [x, y, got]) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            print!(" {worst:.2} ({limit:.1}) |");
            if worst > *limit {
                writeln!(failures, "{ty} {formula} is {got:e} at x = {x:e}, y = {y:e}: off by {worst:.2} ulp").unwrap();
            }
        }
        println!(" {:08x}", checksum.finalize());
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn every_generator_gives_the_same_results_within_the_limits() {
    let reports: Vec<String> =
        generators().into_iter().filter_map(|name| isolated(&[("CRANECL_CODEGEN", name)], measure)).collect();
    for report in reports.iter().skip(1) {
        report.lines().zip(reports[0].lines()).for_each(|(line, first)| assert_eq!(line, first));
    }
    print!("{}", reports.last().map_or("", String::as_str));
}

/// Sampling may miss a float's worst case. The doubles, whose own errors are far smaller, serve as the reference.
#[test]
#[ignore = "takes a minute"]
fn every_float_of_moderate_size_is_within_the_limits() {
    let device = Device::open();
    let is_unary = |formula: &str| formula.ends_with("(x)") && !formula.contains("gamma");
    for (formula, _, [_, limit, _]) in FUNCTIONS.iter().filter(|row| is_unary(row.0) && row.2 != EXACT) {
        let source = format!(
            "double exact(double x) {{ return {formula}; }}
            kernel void k(global float *worst) {{
                float most = 0;
                for (float start = -0x1p-10f; start > -0x1p17f; start *= start < 0 ? -1 : -2) {{
                    // Binades outside the domain would spend their time in host calls.
                    if (!isfinite((float)exact(start))) continue;
                    for (uint step = get_global_id(0); step < 1 << 23; step += get_global_size(0)) {{
                        float x = as_float(as_uint(start) + step), got = {formula};
                        double want = exact(x), binade = as_double(as_ulong(want) & as_ulong((double)INFINITY));
                        if (got != (float)want) most = fmax(most, (float)(fabs(got - want) / fmax(binade, 0x1p-126) * 0x1p23));
                    }}
                }}
                worst[get_global_id(0)] = most;
            }}"
        );
        let worst = device.run(&device.build(source, ""), &[4096], &[], &[0f32; 4096]).into_iter().fold(0.0, f32::max);
        println!("{formula}: {worst:.2}");
        assert!((0.49..=*limit).contains(&worst.into()), "{formula} is off by {worst} ulp");
    }
}

#[test]
fn prescribed_values_are_exact() {
    let cases = [
        ("cos(zero)", "1"),
        ("cosh(zero)", "1"),
        ("cospi(zero)", "1"),
        ("exp(zero)", "1"),
        ("exp10(zero)", "1"),
        ("erfc(zero)", "1"),
        ("erf(zero + INFINITY)", "1"),
        ("erfc(zero - INFINITY)", "2"),
        ("tanh(zero + INFINITY)", "1"),
        ("expm1(zero - INFINITY)", "-1"),
        ("pow(zero + 1, zero + 1000.5f)", "1"),
        ("pow(zero + 2, zero + 20)", "1048576"),
        ("log2(zero + 4096)", "12"),
        ("cbrt(zero - 27)", "-3"),
        ("acospi(zero - 1)", "1"),
        ("asinpi(zero + 1)", "0.5"),
        ("atanpi(zero + INFINITY)", "0.5"),
        ("atan2pi(zero + INFINITY, zero - INFINITY)", "0.75"),
        ("atan2pi(zero, -zero)", "1"),
    ];
    let device = Device::open();
    for (ty, ..) in &FLOATS[1..] {
        let checks = cases.iter().enumerate().map(|(at, (formula, exact))| format!("p[{at}] = {formula} - {exact};"));
        let source = format!("kernel void k(global double *p) {{ {ty} zero = p[0]; {} }}", String::from_iter(checks));
        let differences = device.run(&device.build(source, ""), &[1], &[], &vec![0f64; cases.len()]);
        cases.iter().zip(differences).for_each(|(case, difference)| assert_eq!(difference, 0.0, "{ty} {case:?}"));
    }
}

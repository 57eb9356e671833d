//! Work-group and sub-group functions, in groups whose last sub-group is short.

use super::Random;
use crate::harness::{Device, for_each_generator};

/// A formula in `x`, and its value from the values of a whole group and one work-item's place in it.
type Case = (&'static str, fn(&[i64], usize) -> i64);

const ARITHMETIC: [Case; 9] = [
    ("GROUP(reduce_add)(x)", |all, _| all.iter().sum()),
    ("GROUP(reduce_min)((float)x)", |all, _| *all.iter().min().unwrap()),
    ("GROUP(scan_inclusive_add)((long)x)", |all, own| all[..=own].iter().sum()),
    ("GROUP(scan_exclusive_add)((double)x)", |all, own| all[..own].iter().sum()),
    ("GROUP(scan_exclusive_max)(x)", |all, own| all[..own].iter().copied().max().unwrap_or(i32::MIN.into())),
    ("GROUP(reduce_max)((uint)x)", |all, _| all.iter().map(|&x| x as u32).max().unwrap().into()),
    ("GROUP(broadcast)(x, 0) - GROUP(broadcast)(2 * x, 2)", |all, _| all[0] - 2 * all[2]),
    ("!GROUP(any)(x > 90)", |all, _| all.iter().all(|&x| x <= 90).into()),
    ("!GROUP(all)(x > -90)", |all, _| all.iter().any(|&x| x <= -90).into()),
];

const SUB_GROUPS_ONLY: [Case; 7] = [
    ("sub_group_ballot(x < 0).x", |all, _| all.iter().rev().fold(0, |bits, &x| 2 * bits + i64::from(x < 0))),
    ("sub_group_ballot_exclusive_scan(sub_group_ballot(x & 1))", |all, own| all[..own].iter().map(|x| x & 1).sum()),
    ("sub_group_shuffle_xor((char)x, 3)", |all, own| all[own ^ 3]),
    ("sub_group_clustered_rotate(x, -1, 4)", |all, own| all[(own & !3) + (own + 3) % 4]),
    ("sub_group_clustered_reduce_xor(x, 4)", |all, own| all[own & !3..][..4].iter().fold(0, |sum, x| sum ^ x)),
    ("intel_sub_group_shuffle_up(0, x, 0) + sub_group_elect()", |all, own| all[own] + i64::from(own == 0)),
    ("x < 0 ? sub_group_non_uniform_reduce_add(x) : sub_group_broadcast_first(x)", |all, own| match all[own] {
        ..0 => all.iter().filter(|&&x| x < 0).sum(),
        _ => *all.iter().find(|&&x| x >= 0).unwrap(),
    }),
];

/// Runs all the cases in one kernel, so that each meets what the one before it left behind.
fn check(device: &Device, scope: &str, cases: &[Case], local: usize, sub_group: usize) {
    let (global, mut random) = (3 * local, Random(5));
    let stores = cases.iter().enumerate().map(|(at, (formula, _))| format!("p[{at} * {global}] = {formula};"));
    let source = format!(
        "#define GROUP(name) {scope}_group_##name
        __attribute__((intel_reqd_sub_group_size({sub_group})))
        kernel void k(global long *p) {{ p += get_global_id(0); int x = *p; {} }}",
        String::from_iter(stores)
    );
    let inputs: Vec<i64> = (0..global * cases.len()).map(|_| (random.real() * 100.0) as i64).collect();
    let results = device.run(&device.build(source, "-cl-std=CL3.0"), &[global], &[local], &inputs);
    let groups =
        inputs[..global].chunks(local).flat_map(|all| all.chunks(if scope == "sub" { sub_group } else { local }));
    for ((formula, value), results) in cases.iter().zip(results.chunks(global)) {
        let expected: Vec<i64> = groups.clone().flat_map(|all| (0..all.len()).map(|own| value(all, own))).collect();
        assert_eq!(results, expected, "{formula} over a {scope}-group, with sizes {local} and {sub_group}");
    }
}

#[test]
fn work_groups_combine_their_values() {
    for_each_generator(|| {
        let device = Device::open();
        [(3, 16), (37, 8), (256, 32)]
            .into_iter()
            .for_each(|(local, sub)| check(&device, "work", &ARITHMETIC, local, sub));
    });
}

#[test]
fn sub_groups_combine_and_exchange_their_values() {
    for_each_generator(|| {
        let (device, cases) = (Device::open(), [&ARITHMETIC[..], &SUB_GROUPS_ONLY].concat());
        [8, 16, 32].into_iter().for_each(|sub_group| check(&device, "sub", &cases, 68, sub_group));
    });
}

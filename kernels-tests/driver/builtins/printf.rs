//! What `printf` writes to the process's standard output.

use crate::harness::{Device, isolated};

#[test]
fn conversions_follow_the_specification() {
    let cases = [
        (r#""plain %% text""#, "plain % text"),
        (r#""%d %5i|%-5d|%+.3d", -7, 42, 42, 5"#, "-7    42|42   |+005"),
        (r#""%u %#x %o %hhd %hx", -1, 255, 8, 200, -1"#, "4294967295 0xff 10 -56 ffff"),
        (r#""%ld %lu %zu %td", -1L, -1L, sizeof(long), (ptrdiff_t)-3"#, "-1 18446744073709551615 8 -3"),
        (r#""%d", 1L << 40"#, "1099511627776"),
        (r#""%.2f %e %g %a %F", 2.5f, 1234.5, 1e-5, 0.5, -INFINITY"#, "2.50 1.234500e+03 1e-05 0x1p-1 -INF"),
        (
            r#""%2.2v4hlf %#v2hhx %v3ld", (float4)(1, 2, 3, 4), (uchar2)(250, 1), (long3)(-1)"#,
            "1.00,2.00,3.00,4.00 0xfa,0x1 -1,-1,-1",
        ),
        (r#""%c%5s|%.2s|%s", 'a', "é", "abc", *p ? "yes" : "no""#, "a   é|ab|no"),
        (r#""%70d|", 1, 2"#, &format!("{:70}|", 1)),
    ];
    let printed = isolated(&[], || {
        let calls =
            String::from_iter(cases.iter().map(|(args, _)| format!(r#"p[1] |= printf({args}); printf("\n");"#)));
        let device = Device::open();
        let program = device.build(format!("kernel void k(global int *p) {{ {calls} }}"), "");
        assert_eq!(device.run(&program, &[1], &[], &[0, 0]), [0, 0]);
    });
    if let Some(printed) = printed {
        assert_eq!(printed.lines().collect::<Vec<_>>(), cases.map(|case| case.1));
    }
}

#[test]
fn a_faulty_conversion_fails_and_prints_no_further() {
    let printed = isolated(&[], || {
        let source = r#"kernel void k(global int *p) {
            p[0] = printf("a%dz"), p[1] = printf("b%nz", p), p[2] = printf("c%sz", 5), p[3] = printf("d%fz", 5);
            p[4] = printf("e%99999999999dz", 5), p[5] = printf("f%");
        }"#;
        let device = Device::open();
        assert_eq!(device.run(&device.build(source, ""), &[1], &[], &[0; 6]), [-1; 6]);
    });
    assert!(printed.as_ref().is_none_or(|printed| printed == "abcdef"), "{printed:?}");
}

#[test]
fn each_call_is_written_whole() {
    let printed = isolated(&[], || {
        let source =
            r#"kernel void k(global int *p) { int i = get_global_id(0); if (i % 3) printf("%d %d\n", i, -i); }"#;
        let device = Device::open();
        device.run(&device.build(source, ""), &[3000], &[100], &[0]);
    });
    if let Some(printed) = printed {
        let mut lines: Vec<&str> = printed.lines().collect();
        lines.sort_by_key(|line| (line.len(), *line));
        assert_eq!(lines, (0..3000).filter(|i| i % 3 != 0).map(|i| format!("{i} -{i}")).collect::<Vec<_>>());
    }
}

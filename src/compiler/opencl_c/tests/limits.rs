//! Programs just within a limit build, and those past it are refused by its name.

use super::{build, options};
use crate::compiler::opencl_c::compile;
use crate::compiler::opencl_c::limits::{self, Limit};

#[track_caller]
fn assert_refused(log: &str, limit: Limit) {
    assert!(log.starts_with(&format!("error: limit exceeded: more than {} {}", limit.most, limit.counts)), "{log}");
}

fn repeated(before: &str, middle: &str, after: &str, count: usize) -> String {
    let body = [before.repeat(count), middle.into(), after.repeat(count)].concat();
    format!("#define F(x) x\nint f(int x); kernel void k(global int *p, int n) {{ {body}; }}")
}

#[test]
fn deep_nesting_and_long_chains() {
    for (before, middle, after, works, limit) in [
        ("(", "n", ")", 4000, limits::NESTING),
        ("- ", "n", "", 4000, limits::NESTING),
        ("(int)", "n", "", 4000, limits::NESTING),
        ("f(", "n", ")", 4000, limits::NESTING),
        ("p[", "n", "]", 3000, limits::NESTING),
        ("n = ", "n", "", 4000, limits::NESTING),
        ("*p ? 0 : ", "n", "", 4000, limits::NESTING),
        ("{", "n;", "}", 4000, limits::NESTING),
        ("while (n) ", "", "", 4000, limits::NESTING),
        ("({", "n", ";})", 2000, limits::NESTING),
        ("typeof(", "int", ")", 4000, limits::NESTING),
        ("", "n", " + n", 16_000, limits::EXPRESSION_DEPTH),
        ("", "n", " && *p", 16_000, limits::EXPRESSION_DEPTH),
        ("", "n", ", n++", 16_000, limits::EXPRESSION_DEPTH),
        ("", "(int2)(n)", ".yx", 16_000, limits::EXPRESSION_DEPTH),
        ("", "int a", "[1]", 250, limits::TYPE_DEPTH),
    ] {
        assert_eq!(build(repeated(before, middle, after, works), "").log, "", "{before}{middle}{after}");
        assert_refused(&build(repeated(before, middle, after, 20_000), "").log, limit);
    }
    assert_eq!(build(repeated("F(", "n", ")", 1000), "").log, "");
    assert_refused(&build(repeated("F(", "n", ")", 1100), "").log, limits::MACRO_NESTING);
    assert_refused(&build(format!("#if {}", "(".repeat(5000)), "").log, limits::NESTING);
}

#[test]
fn else_if_ladders_and_runs_of_labels_have_no_limit() {
    assert_eq!(build(repeated("if (n) ; else ", "", "", 20_000), "").log, "");
    let cases: String = (0..20_000).map(|case| format!("case {case}:")).collect();
    assert_eq!(build(repeated("switch (n) {", &cases, "; }", 1), "").log, "");
}

#[test]
fn large_objects_are_refused() {
    assert_refused(&build("typedef int A[1L << 30][1L << 40];", "").log, limits::OBJECT_BYTES);
    assert_refused(&build("constant char a[] = { [1L << 32] = 1 };", "").log, limits::INITIAL_BYTES);
    assert_refused(&build("constant char a[] = { [0 ... 1L << 32] = 1 };", "").log, limits::INITIAL_BYTES);
    assert_refused(&build("typedef int __attribute__((aligned(1 << 20))) T;", "").log, limits::ALIGNMENT);
}

#[test]
fn a_macro_that_doubles_a_name_is_stopped() {
    let source = format!("#define C(x) x ## x\n#define D(x) C(x)\n{}a{}", "D(".repeat(40), ")".repeat(40));
    assert_refused(&build(source, "").log, limits::MACRO_WORK);
}

#[test]
fn long_tokens_that_macros_repeat_are_stopped() {
    let long = "0".repeat(1 << 16);
    let repeat = |text: &str| format!("#define D(x) x x\n#define T {text}\n{}T{}", "D(".repeat(16), ")".repeat(16));
    assert_refused(&build(repeat(&long), "").log, limits::MACRO_WORK);
    assert_refused(&build(format!("#line 1 \"{long}\"\n{}", "__FILE__ ".repeat(300)), "").log, limits::TOKENS);
    assert_refused(&build(format!("void f{long}() {{ {} }}", "__func__;".repeat(5000)), "").log, limits::INITIAL_BYTES);
}

#[test]
fn a_header_that_includes_itself_is_stopped() {
    let include = |text: &str| compile(b"#include <h>", &[("h".into(), text.into())], &options("")).log;
    assert_refused(&include("#include <h>"), limits::INCLUDE_DEPTH);
    assert_refused(&include("#if __INCLUDE_LEVEL__ < 99\n#include <h>\n#include <h>\n#endif"), limits::INCLUDES);
}

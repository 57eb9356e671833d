//! What the log says, and where it points.

use super::{build, verdicts};

#[test]
fn each_listed_program_gets_its_verdict() {
    let mut faults = String::new();
    for expected in verdicts() {
        let built = build(&expected.source, expected.options);
        let verdict = match (&built.module, built.log.is_empty()) {
            (Some(_), true) => "ok",
            (Some(_), false) => "warning",
            (None, _) => "error",
        };
        if verdict != expected.verdict || !built.log.lines().next().unwrap_or("").contains(expected.words) {
            faults +=
                &format!("expected {} {} for: {}\n{}\n", expected.verdict, expected.words, expected.source, built.log);
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn an_error_in_a_macro_shows_the_call_and_the_definition() {
    let source = "#define TWICE(x) \\\r\n  ((x) * two)\r\nkernel void k(global int *p) {\r\n  *p = TWICE(3);\r\n}";
    let expected = "\
error: use of undeclared identifier 'two'
  --> <source>:4:8
  |
4 |   *p = TWICE(3);
  |        ^
  |
  --> <source>:2:10
  |
2 |   ((x) * two)
  |          - expanded from macro 'TWICE'

";
    assert_eq!(build(source, "").log, expected);
}

fn errors(source: &str) -> Vec<String> {
    build(source, "").log.lines().filter_map(|line| line.strip_prefix("error: ")).map(String::from).collect()
}

#[test]
fn each_fault_is_reported_once_and_checking_goes_on() {
    let source = "
        real table[2] = { 1, 2 };
        struct S { int a; float b : 2; int c; };
        void f(real x) { x = 1; }
        kernel void k(global int *p) {
            real r = 1;
            struct S s = { .c = first };
            if (second) { p[0] = third; } else p[1] = r + table[0];
            for (int i = 0; i < fourth; i++) { f(i); }
            p[2] = first + 1;
            p[3] = (1 + ;
            p[4] = fifth;
        }";
    let undeclared = |name| format!("use of undeclared identifier '{name}'");
    let mut expected = vec!["unknown type name 'real'".into(), "bit-fields are not supported in OpenCL C".into()];
    expected.extend(["first", "second", "third", "fourth"].map(undeclared));
    expected.extend(["expected an expression before ';'".into(), undeclared("fifth")]);
    assert_eq!(errors(source), expected);
}

#[test]
fn reporting_stops_after_twenty_errors() {
    let errors = errors(&format!("void f(void) {{ {} }}", "1 = 2;".repeat(1000)));
    assert_eq!((errors.len(), &errors[20][..]), (21, "too many errors, stopping now"));
}

#[test]
fn a_program_that_needs_a_newer_version_is_told_so() {
    let hints = |source, options| build(source, options).log.contains("compiles with -cl-std=CL3.0");
    assert!(hints("global int count;", "") && !hints("global int count;", "-cl-std=CL1.2") && !hints("int int;", ""));
}

#[test]
fn line_directives_rename_and_renumber() {
    assert!(build("#line 70 \"other.cl\"\n\nint;  @", "").log.contains("other.cl:71:7"));
    assert!(build("#line 0\n@", "").log.contains("stray"));
}

#[test]
fn the_log_is_short_text_whatever_the_source_holds() {
    let source = [&b"/* \xe9\0\x1b */ "[..], &b" ".repeat(100_000), b"/* \xe9\0\x1b */ oops oops;"].concat();
    let log = build(source, "").log;
    assert!(log.contains("unknown type name 'oops'") && log.len() < 1000 && !log.contains(['\0', '\x1b']), "{log}");
}

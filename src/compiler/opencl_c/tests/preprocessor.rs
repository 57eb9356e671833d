//! The tokens that the preprocessor gives.

use super::options;
use crate::compiler::opencl_c::preprocess::{Input, Session, preprocess};

fn expand_with(source: &[u8], headers: &[(&str, &str)], option_text: &str) -> String {
    let options = options(option_text);
    let headers: Vec<_> = headers.iter().map(|&(name, text)| (name.into(), text.into())).collect();
    let mut session = Session::new(&options);
    let output = preprocess(&mut session, source, Input::Program(&headers));
    assert_eq!(session.log(), "");
    let spellings = output.unwrap().tokens.into_iter().map(|token| session.names.spelling(&token).to_vec());
    String::from_utf8(spellings.collect::<Vec<_>>().join(&b' ')).unwrap().trim_end().into()
}

#[track_caller]
fn check(source: &str, expected: &str) {
    assert_eq!(expand_with(source.as_bytes(), &[], ""), expected);
}

#[test]
fn a_macro_does_not_expand_inside_itself() {
    check("#define a a b\n#define b a\na", "a a");
    check("#define f(x) x f\nf(1)(2)", "1 f ( 2 )");
    check("#define id(x) x\n#define z z[0]\nid(id(z))", "z [ 0 ]");
    check("#define f(x) x * g\n#define g(x) f(x)\nf(2)(9)", "2 * 9 * g");
}

#[test]
fn arguments_may_span_lines_hold_commas_or_be_empty() {
    check("#define f(a, b) [a|b]\nf\n((1, 2),\n) f(,) f", "[ ( 1 , 2 ) | ] [ | ] f");
    check("#define f() 1\n#define open f(\n#define g (x)\nopen ) g", "1 ( x )");
}

#[test]
fn pasting_and_quoting_see_unexpanded_arguments() {
    check(
        "#define N 4\n#define cat(a, b) a ## b\n#define x(a, b) cat(a, b)\ncat(v, N) x(v, N) cat(<, <=)",
        "vN v4 <<=",
    );
    check("#define t(a, b, c) a ## b ## c\nt(1,2,3) t(,4,5) t(6,,7) t(,,8) t(,,) t(a b,c,d e)", "123 45 67 8 a bcd e");
    check("#define s(x) #x\ns( a  +\nb/**/\"\\n\" '\"' ) s()", r#""a + b \"\\n\" '\"'" """#);
    check("#define s(x) #x\n#define xs(x) s(x)\n#define D dir\nxs(D/a.h)", "\"dir/a.h\"");
}

#[test]
fn variadic_macros() {
    check("#define f(a, ...) a(__VA_ARGS__) #__VA_ARGS__\nf(g, 1, 2) f(h)", "g ( 1 , 2 ) \"1, 2\" h ( ) \"\"");
    check("#define f(a, rest...) g(a, ## rest)\nf(1) f(1, 2)", "g ( 1 ) g ( 1 , 2 )");
    check("#define f(a, ...) a __VA_OPT__(+ (__VA_ARGS__)) end\nf(1) f(1, 2)", "1 end 1 + ( 2 ) end");
}

#[test]
fn conditions_use_64_bits_and_skip_what_is_not_needed() {
    for condition in [
        "-1 > 0u && -1 < 0 && 1 << 40 > 1 << 31 && -8 >> 1 == -4 && 0xffffffffffffffff > 0",
        "(0 && 1 / 0) + (1 || 1 % 0) + (1 ? 2 : 1 / 0) == 3",
        "unknown == 0 && true && 'a' == 97 && ~0 == -1 && 2 + 3 * 4 == 14 && 7 - 2 - 1 == 4",
        "defined ONE && defined(ONE) && !defined TWO && HAS_ONE && defined(FLT_MAX)",
        "__has_attribute(packed) && !__has_attribute(x) && __has_builtin(__builtin_clz) && !__has_include(<no.h>)",
    ] {
        check(&format!("#define ONE 1\n#define HAS_ONE defined(ONE)\n#if {condition}\nyes\n#else\nno\n#endif"), "yes");
    }
}

#[test]
fn skipped_groups_may_hold_anything() {
    check(
        "#if 0\ndon't \"\n#if 1/0\n#else\n#bad\n#endif\n/*\n#else*/\n#elif 1\na\n#elif 1/0\nb\n#else\nc\n#endif",
        "a",
    );
}

#[test]
fn computed_macros() {
    check(
        "#define L __LINE__\n\nL __FILE__\n#line 9 \"f\"\nL __FILE__ __COUNTER__ __COUNTER__",
        "3 \"<source>\" 9 \"f\" 0 1",
    );
    check("#define A 1\n_Pragma(\"push_macro(\\\"A\\\")\")\n#undef A\nA\n#pragma pop_macro(\"A\")\nA", "A 1");
}

#[test]
fn predefined_macros_follow_the_options() {
    let source = b"__OPENCL_C_VERSION__ CL_VERSION_3_0 cl_khr_fp64 __opencl_c_pipes F(2, 3) CHAR_BIT";
    assert_eq!(expand_with(source, &[], "-D F(A,B)=A*B -U CHAR_BIT"), "120 300 1 __opencl_c_pipes 2 * 3 CHAR_BIT");
    assert_eq!(expand_with(source, &[], "-cl-std=CL3.0"), "300 300 1 1 F ( 2 , 3 ) 8");
}

#[test]
fn source_may_be_saved_in_any_usual_way() {
    let source = b"\xef\xbb\xbf#define A \\ \r\n1\r\n/* \xe9 */ // \xff\r#if A\rfi\\\nrst\n\x0c#endif\n\xef\xbb\xbf??( <% // end";
    assert_eq!(expand_with(source, &[], ""), "first [ {");
}

#[test]
fn embedded_headers_are_found_by_name_and_beside_their_includer() {
    let headers = [
        ("lib/a.h", "#pragma once\na\n#include \"b.h\"\n#include \"../c.h\""),
        ("lib/b.h", "#ifndef B\n#define B\nb\n#endif"),
        ("c.h", "#ifndef C\n#define C\nc\n#endif\nagain"),
        ("c.h", "hidden"),
    ];
    let source = b"#define H <lib/a.h>\n#include H\n#include H\n#include <lib/b.h>\n#include \"c.h\"\n#undef B\n#include <lib/b.h>";
    assert_eq!(expand_with(source, &headers, ""), "a b c again again b");
}

//! Build options, and the macros that they define.

#![no_main]

use cranecl::compiler::options::{Options, Stage};
use cranecl_fuzz::{compile, names_a_file};

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = Options::parse(text, Stage::Link);
    if let Ok(options) = Options::parse(text, Stage::Build)
        && !names_a_file(text.as_bytes())
    {
        compile(b"#if A\n#endif\nkernel void k(global int *p) { *p = B(1, 2); }", &options);
    }
});

//! OpenCL C, from the preprocessor to machine code.

#![no_main]

use cranecl::compiler::options::Options;
use cranecl_fuzz::{compile, names_a_file, prepare};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    if !names_a_file(source) {
        compile(source, &Options { standard: Some(300), ..Options::default() }).and_then(prepare);
    }
});

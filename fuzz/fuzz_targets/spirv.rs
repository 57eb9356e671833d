//! SPIR-V, from its words to machine code.

#![no_main]

use cranecl::compiler::{on_large_stack, spirv};
use cranecl_fuzz::{accepted, prepare};

libfuzzer_sys::fuzz_target!(|il: &[u8]| {
    accepted(on_large_stack(|| spirv::Binary::parse(il)?.module(&[]))).and_then(prepare);
});

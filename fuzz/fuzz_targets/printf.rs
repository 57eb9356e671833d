//! `printf` formats. Run it with `-close_fd_mask=1`, or it prints them all.

#![no_main]

use cranecl::compiler::options::Options;
use cranecl_fuzz::{compile, prepare};

/// No number has 64 bits, since `%s` would be right to take it for an address.
const ARGUMENTS: [&str; 8] = ["-7", "1.5f", "1e300", "\"text\"", "(uchar)200", "(int4)(-1)", "(float3)(NAN)", "0"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choices, format)) = input.split_first_chunk::<3>() else { return };
    let format: String = format.iter().map(|byte| format!("\\{byte:03o}")).collect();
    let arguments = choices.map(|choice| ARGUMENTS[usize::from(choice) % ARGUMENTS.len()]).join(", ");
    let attribute = "__attribute__((reqd_work_group_size(1, 1, 1)))";
    let source = format!("{attribute} kernel void k() {{ printf(\"{format}\", {arguments}); }}");
    let (_executable, launch) = compile(source.as_bytes(), &Options::default()).and_then(prepare).unwrap();
    // SAFETY: the kernel has no arguments, and its program is alive.
    unsafe { launch.run(0..launch.units()) }.unwrap();
});

//! What the fuzz targets share. Any refusal is fine, but a panic is not: libFuzzer aborts on it.

use std::sync::Arc;

use cranecl::compiler::ir::Space;
use cranecl::compiler::module::{ArgKind, Module};
use cranecl::compiler::options::Options;
use cranecl::compiler::target::Generator;
use cranecl::compiler::{Error, Program, on_large_stack, opencl_c};
use cranecl::launch::{Argument, Executable, Launch, NdRange};

/// The result, unless the input was refused.
pub fn accepted<T>(result: Result<T, Error>) -> Option<T> {
    assert!(!matches!(result, Err(Error::Bug(_))), "{:?}", result.err());
    result.ok()
}

/// Whether the input might make the preprocessor open one of this machine's files.
pub fn names_a_file(input: &[u8]) -> bool {
    input.windows(7).any(|word| word == b"include")
}

pub fn compile(source: &[u8], options: &Options) -> Option<Module> {
    accepted(on_large_stack(|| Ok(opencl_c::compile(source, &[], options).module)))?
}

/// Makes machine code for the first kernel. Its pointers are null, so only one that has none may be run.
pub fn prepare(module: Module) -> Option<(Executable, Launch)> {
    let program = accepted(Program::link(vec![Arc::new(module)]))?;
    let info = program.kernels().first()?.clone();
    let executable = Executable::new(program, Generator::best());
    let args = info.args.iter().map(|arg| match arg.kind {
        ArgKind::Pointer(Space::Local) => Argument::Local(64),
        ArgKind::Pointer(_) | ArgKind::Pipe(_) => Argument::Pointer { address: 0, object: None },
        _ => Argument::Value(&[]),
    });
    let global = info.required_group_size.unwrap_or([24, 1, 1]);
    // The API refuses any other group before the compiler sees it.
    global
        .iter()
        .try_fold(1usize, |items, &size| items.checked_mul(size))
        .filter(|items| (1..=8192).contains(items))?;
    let range = NdRange { dimensions: 3, offset: [0; 3], global, local: Some(global) };
    let launch = accepted(accepted(executable.kernel(0))?.prepare(&range, &args.collect::<Vec<_>>(), 1))?;
    Some((executable, launch))
}

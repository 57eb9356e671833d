//! From a work-group's IR to machine code.

mod code;
mod cranelift;
#[cfg(test)]
mod tests;

pub use code::Code;

use super::Error;
use super::ir::Function;
use super::target::Generator;

/// Compiles a function of at most six `I64` parameters and no results.
pub fn compile(function: Function, _generator: Generator) -> Result<Code, Error> {
    Code::new(&cranelift::compile(&function)?)
}

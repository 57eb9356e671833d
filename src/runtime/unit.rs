//! A compiled unit of a program: its module, and the portable input that a binary stores in its place.

use std::sync::Arc;

use crate::compiler::module::Module;
use crate::compiler::opencl_c::{self, Compilation};
use crate::compiler::options::{Options, Stage};
use crate::compiler::{Error, spirv};
use crate::settings::settings;

/// The name by which source may include a header, and its text.
pub type Header = (String, Vec<u8>);

/// Specialisation constants: each id, and the bits of its value.
pub type Constants = Vec<(u32, u64)>;

#[derive(Clone)]
pub enum Input {
    /// Preprocessed source, as read from a binary.
    Portable(Arc<[u8]>),
    Spirv(Arc<[u8]>, Constants),
}

impl Input {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Input::Portable(bytes) | Input::Spirv(bytes, _) => bytes,
        }
    }
}

#[derive(Clone)]
pub struct Unit {
    pub input: Input,
    pub options: String,
    /// A unit from a binary has none until it is linked.
    module: Option<Arc<Module>>,
}

impl Unit {
    pub fn new(input: Input, options: String) -> Unit {
        Unit { input, options, module: None }
    }

    pub fn from_source(text: &[u8], headers: &[Header], options: &str, log: &mut String) -> Result<Unit, Error> {
        let compilation = opencl_c::compile(text, headers, &parse_options(options)?);
        let input = Input::Portable(compilation.portable.clone());
        Ok(Unit { input, options: options.into(), module: Some(Arc::new(checked(compilation, log)?)) })
    }

    /// Compiles the input, unless that has been done.
    pub fn module(&mut self, log: &mut String) -> Result<Arc<Module>, Error> {
        if let Some(module) = &self.module {
            return Ok(module.clone());
        }
        let module = match &self.input {
            Input::Portable(text) => checked(opencl_c::compile_portable(text, &parse_options(&self.options)?), log)?,
            Input::Spirv(bytes, constants) => {
                spirv::Binary::parse(bytes)?.with_notes(settings().check).module(constants)?
            }
        };
        Ok(self.module.insert(Arc::new(module)).clone())
    }
}

fn parse_options(text: &str) -> Result<Options, Error> {
    Ok(Options { makes_notes: settings().check, ..Options::parse(text, Stage::Compile).map_err(Error::Invalid)? })
}

/// The module, or the errors. Warnings go to the log.
fn checked(compilation: Compilation, log: &mut String) -> Result<Module, Error> {
    match compilation.module {
        Some(module) => {
            *log += &compilation.log;
            Ok(module)
        }
        None => Err(Error::Invalid(compilation.log)),
    }
}

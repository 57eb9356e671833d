//! A compiled unit of a program: its module, and the portable input that a binary stores in its place.

use std::borrow::Cow;
use std::sync::Arc;

use crate::compiler::module::Module;
use crate::compiler::{Error, spirv};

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
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self {
            Input::Portable(bytes) | Input::Spirv(bytes, _) => Cow::Borrowed(bytes),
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

    pub fn from_source(_text: &[u8], _headers: &[Header], _options: &str, _log: &mut String) -> Result<Unit, Error> {
        Err(Error::Unsupported("OpenCL C".into()))
    }

    /// Compiles the input, unless that has been done.
    pub fn module(&mut self, _log: &mut String) -> Result<Arc<Module>, Error> {
        if let Some(module) = &self.module {
            return Ok(module.clone());
        }
        let module = match &self.input {
            Input::Portable(_) => return Err(Error::Unsupported("OpenCL C".into())),
            Input::Spirv(bytes, constants) => spirv::Binary::parse(bytes)?.module(constants)?,
        };
        Ok(self.module.insert(Arc::new(module)).clone())
    }
}

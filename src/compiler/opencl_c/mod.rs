//! The OpenCL C front end.
//!
//! [`preprocess`] makes tokens, [`parse`] checks the whole program as it builds a typed [`tree`], and
//! [`lower`] turns one function of that tree into IR when a kernel first needs it. The caller provides
//! the stack that the nesting in [`limits`] needs.

mod constant;
mod diagnostics;
mod lexer;
mod limits;
mod literal;
mod lower;
mod parse;
mod positions;
mod preprocess;
mod source;
#[cfg(test)]
mod tests;
mod token;
mod tree;
mod types;

use std::sync::Arc;

use super::module::Module;
use super::options::Options;
use preprocess::{Input, Session};

pub struct Compilation {
    /// Errors and warnings, ready for the build log.
    pub log: String,
    /// `None` if there were errors.
    pub module: Option<Module>,
    /// The preprocessed program, which needs no header or macro. Program binaries store it.
    pub portable: Arc<[u8]>,
}

/// `headers` are the names and texts given to `clCompileProgram`.
pub fn compile(source: &[u8], headers: &[(String, Vec<u8>)], options: &Options) -> Compilation {
    let mut compilation = translate(source, Input::Program(headers), options);
    // Some drivers compile OpenCL C 3.0 by default, so programs that come from them may not ask for it.
    if compilation.module.is_none() && options.standard.is_none() && !compilation.log.contains(limits::EXCEEDED) {
        let newer = Options { standard: Some(300), ..options.clone() };
        if translate(source, Input::Program(headers), &newer).module.is_some() {
            compilation.log += "note: the default is OpenCL C 1.2; this program compiles with -cl-std=CL3.0\n";
        }
    }
    compilation
}

/// Compiles a [`Compilation::portable`], with the options that it was made with.
pub fn compile_portable(source: &[u8], options: &Options) -> Compilation {
    // A warning that is added later must not make `-Werror` refuse a stored program.
    translate(source, Input::Rendered, &Options { suppress_warnings: true, ..options.clone() })
}

fn translate(source: &[u8], input: Input, options: &Options) -> Compilation {
    let mut session = Session::new(options);
    let (mut module, mut portable) = (None, Arc::default());
    if let Ok(preprocessed) = preprocess::preprocess(&mut session, source, input) {
        let (mut tree, kernels) = parse::parse(&mut session, &preprocessed);
        if !session.diagnostics.has_errors() {
            if options.makes_notes {
                tree.positions = positions::of_tokens(&session.sources, &preprocessed.tokens);
            }
            portable = preprocessed.render(&session.names, &tree.positions).into();
            module = Some(lower::module(tree, kernels));
        }
    }
    Compilation { log: session.log(), module, portable }
}

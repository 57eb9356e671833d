//! Tests of what the front end accepts, reports and refuses. What kernels compute is in `kernels-tests/cases`.

mod diagnostics;
mod limits;
mod mutation;
mod preprocessor;
mod programs;

use super::{Compilation, compile};
use crate::compiler::ir::verify;
use crate::compiler::options::{Options, Stage};
use crate::compiler::stack::on_large_stack;

fn options(text: &str) -> Options {
    Options::parse(text, Stage::Build).unwrap()
}

/// Compiles a program, and verifies the IR of every function that it exports.
fn build(source: impl AsRef<[u8]>, option_text: &str) -> Compilation {
    let work = || {
        let compilation = compile(source.as_ref(), &[], &options(option_text));
        if let Some(module) = &compilation.module {
            let entries = module.kernels.iter().map(|kernel| kernel.function.clone());
            for name in entries.chain(module.functions.exports().into_iter().map(|(name, _)| name)) {
                verify(&module.functions.lower(&name).unwrap()?).unwrap();
            }
        }
        Ok(compilation)
    };
    on_large_stack(work)
        .unwrap_or_else(|error| panic!("{error} on:\n{:.2000}", source.as_ref().escape_ascii().to_string()))
}

struct Verdict {
    verdict: &'static str,
    words: &'static str,
    source: String,
    options: &'static str,
}

fn verdicts() -> impl Iterator<Item = Verdict> {
    let mut options = "";
    include_str!("verdicts.txt").lines().filter(|line| !line.starts_with('#')).filter_map(move |line| {
        options = line.strip_prefix("options ").unwrap_or(options);
        let [verdict, words, text] = line.splitn(3, '|').map(str::trim).collect::<Vec<_>>()[..] else { return None };
        let mut source = text.replace('@', "").replace("'\\n'", "'\\12'").replace("\\n", "\n");
        if !text.contains("kernel") && !text.contains('@') {
            source = format!("kernel void k(global int *g, local int *l, constant int *c, int n) {{ {source} }}");
        }
        Some(Verdict { verdict, words, source, options })
    })
}

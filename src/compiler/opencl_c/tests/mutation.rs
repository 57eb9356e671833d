//! Damaged source gives a log or a sound module, and never a panic.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{build, verdicts};
use crate::compiler::opencl_c::lexer;
use crate::compiler::opencl_c::token::Kind;

/// The text cut after each token.
fn pieces(source: &str) -> Vec<&[u8]> {
    let (text, mut start) = (source.as_bytes(), 0);
    let piece = || {
        let lexeme = Some(lexer::next(text, start)).filter(|lexeme| lexeme.kind != Kind::End)?;
        Some(&text[std::mem::replace(&mut start, lexeme.end)..lexeme.end])
    };
    std::iter::from_fn(piece).collect()
}

#[test]
fn mutated_programs_never_panic() {
    let programs: Vec<_> = verdicts().collect();
    let all: Vec<_> = programs.iter().map(|program| pieces(&program.source)).collect();
    let pool = all.concat();
    let edits = prop::collection::vec((any::<Index>(), 0..3usize, any::<Index>(), 0..4usize), 1..3);
    // `PROPTEST_CASES` asks for a longer run.
    let cases = Config::default().cases.max(4000);
    let mut runner =
        TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&(0..all.len(), edits), |(which, edits)| {
        let mut pieces = all[which].clone();
        for (at, removed, from, inserted) in edits {
            let (at, from) = (at.index(pieces.len() + 1), from.index(pool.len()));
            pieces.splice(at..pieces.len().min(at + removed), pool[from..].iter().take(inserted).copied());
        }
        let built = build(pieces.concat(), programs[which].options);
        prop_assert_eq!(built.module.is_none(), built.log.lines().any(|line| line.starts_with("error")));
        Ok(())
    });
    outcome.unwrap();
}

//! The line of each token, for checked execution and reports.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::source::Sources;
use super::token::Token;
use crate::compiler::ir::Position;

/// A token from a macro counts as where the outermost macro was called.
pub fn of_tokens(sources: &Sources, tokens: &[Token]) -> Vec<Position> {
    let (mut files, mut outermost) = (FxHashMap::<&str, Arc<str>>::default(), FxHashMap::default());
    let position = |token: &Token| {
        let (mut location, mut passed) = (token.location, Vec::new());
        while let Some((_, call)) = sources.expansion(location) {
            passed.push(location.expansion);
            location = outermost.get(&location.expansion).copied().unwrap_or(call);
        }
        outermost.extend(passed.into_iter().map(|expansion| (expansion, location)));
        let place = sources.position(location);
        let file = files.entry(place.file).or_insert_with(|| Arc::from(&**place.file));
        Position { file: file.clone(), line: place.line as u32 }
    };
    tokens.iter().map(position).collect()
}

/// The directive that makes the next line this one.
pub fn line_directive(position: &Position) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' | ..b' ' => format!("\\{byte:03o}").into_bytes(),
        _ => vec![byte],
    };
    let file: Vec<u8> = position.file.bytes().flat_map(escape).collect();
    format!("\n#line {} \"{}\"\n", position.line, String::from_utf8_lossy(&file))
}

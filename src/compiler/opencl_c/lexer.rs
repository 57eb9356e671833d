//! Cuts text whose continued lines are already joined into preprocessing tokens.

use super::source::Location;
use super::token::{Kind, Names, Token};

/// A token whose spelling is not interned yet: it runs from `start` to `end`.
#[derive(Clone, Copy)]
pub struct Lexeme {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
    after_space: bool,
}

impl Lexeme {
    pub fn token(self, text: &[u8], names: &mut Names, location: Location) -> Token {
        let symbol = match self.kind {
            Kind::Identifier | Kind::Number | Kind::Character | Kind::String | Kind::Stray => {
                names.intern(&text[self.start..self.end])
            }
            _ => Names::EMPTY,
        };
        Token { after_space: self.after_space, ..Token::new(self.kind, symbol, location) }
    }
}

/// The tokens of a text that belongs to no file, all at one location.
pub fn tokens(text: &[u8], names: &mut Names, location: Location) -> Vec<Token> {
    std::iter::successors(Some(next(text, 0)), |last| Some(next(text, last.end)))
        .take_while(|lexeme| lexeme.kind != Kind::End)
        .map(|lexeme| lexeme.token(text, names, location))
        .collect()
}

/// The first token at or after `position`.
#[inline]
pub fn next(text: &[u8], position: usize) -> Lexeme {
    let mut start = position;
    loop {
        start += match &text[start..] {
            [b' ' | b'\t' | b'\x0b' | b'\x0c' | b'\0', ..] => 1,
            // A program may be several files joined, so a byte-order mark may be anywhere.
            [0xef, 0xbb, 0xbf, ..] => 3,
            // A no-break space.
            [0xc2, 0xa0, ..] => 2,
            rest @ [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
            [b'/', b'*', rest @ ..] => match comment_length(rest) {
                Some(length) => length + 2,
                None => return Lexeme { kind: Kind::OpenComment, start, end: text.len(), after_space: true },
            },
            rest => {
                let (kind, length) = classify(rest);
                return Lexeme { kind, start, end: start + length, after_space: start > position };
            }
        };
    }
}

pub fn next_on_any_line(text: &[u8], position: usize) -> Lexeme {
    let mut lexeme = next(text, position);
    while lexeme.kind == Kind::Newline {
        lexeme = next(text, lexeme.end);
    }
    lexeme
}

fn comment_length(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'/', text).find(|&at| at > 0 && text[at - 1] == b'*').map(|at| at + 1)
}

const IS_WORD_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[inline]
fn classify(text: &[u8]) -> (Kind, usize) {
    match text {
        [] => (Kind::End, 0),
        [b'\r', b'\n', ..] => (Kind::Newline, 2),
        [b'\r' | b'\n', ..] => (Kind::Newline, 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(text)),
        [b'"', ..] => quoted(Kind::String, text),
        [b'\'', ..] => quoted(Kind::Character, text),
        [first, ..] if IS_WORD_BYTE[*first as usize] => {
            (Kind::Identifier, text.iter().position(|&byte| !IS_WORD_BYTE[byte as usize]).unwrap_or(text.len()))
        }
        _ => punctuator(text),
    }
}

fn number_length(text: &[u8]) -> usize {
    let continues = |pair: &&[u8]| {
        matches!(pair, [_, b'.'] | [b'e' | b'E' | b'p' | b'P', b'+' | b'-']) || IS_WORD_BYTE[pair[1] as usize]
    };
    1 + text.windows(2).take_while(continues).count()
}

fn quoted(kind: Kind, text: &[u8]) -> (Kind, usize) {
    let mut length = 1;
    loop {
        match text[length..] {
            [] | [b'\r' | b'\n', ..] => return (Kind::Stray, length),
            [b'\\', b'\\' | b'"' | b'\'', ..] => length += 2,
            [byte, ..] if byte == text[0] => return (kind, length + 1),
            _ => length += 1,
        }
    }
}

#[inline]
fn punctuator(text: &[u8]) -> (Kind, usize) {
    macro_rules! longest_first {
        ($($($byte:literal)+ $kind:ident,)*) => {
            match text {
                $([$($byte,)+ ..] => (Kind::$kind, [$($byte),+].len()),)*
                _ => (Kind::Stray, 1),
            }
        };
    }
    longest_first! {
        b'(' OpenParen, b')' CloseParen, b'[' OpenBracket, b']' CloseBracket, b'{' OpenBrace, b'}' CloseBrace,
        b',' Comma, b';' Semicolon, b'?' Question, b'~' Tilde,
        b'.' b'.' b'.' Ellipsis, b'.' Dot,
        b':' b'>' CloseBracket, b':' Colon,
        b'#' b'#' HashHash, b'#' Hash,
        b'+' b'+' PlusPlus, b'+' b'=' PlusEqual, b'+' Plus,
        b'-' b'-' MinusMinus, b'-' b'=' MinusEqual, b'-' b'>' Arrow, b'-' Minus,
        b'*' b'=' StarEqual, b'*' Star,
        b'/' b'=' SlashEqual, b'/' Slash,
        b'%' b':' b'%' b':' HashHash, b'%' b':' Hash, b'%' b'>' CloseBrace, b'%' b'=' PercentEqual, b'%' Percent,
        b'&' b'&' AmpAmp, b'&' b'=' AmpEqual, b'&' Amp,
        b'|' b'|' PipePipe, b'|' b'=' PipeEqual, b'|' Pipe,
        b'^' b'=' CaretEqual, b'^' Caret,
        b'<' b'<' b'=' ShiftLeftEqual, b'<' b'<' ShiftLeft, b'<' b'=' LessEqual,
        b'<' b':' OpenBracket, b'<' b'%' OpenBrace, b'<' Less,
        b'>' b'>' b'=' ShiftRightEqual, b'>' b'>' ShiftRight, b'>' b'=' GreaterEqual, b'>' Greater,
        b'=' b'=' EqualEqual, b'=' Equal,
        b'!' b'=' BangEqual, b'!' Bang,
    }
}

//! Tokens, and the table of their spellings.

use std::borrow::Cow;
use std::hash::BuildHasher;

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::source::Location;

/// The spelling of an identifier or a literal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol);

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub after_space: bool,
    /// Set on a macro's name that was met inside its own expansion.
    pub never_expands: bool,
    /// Empty for punctuation.
    pub symbol: Symbol,
    pub location: Location,
}

impl Token {
    pub fn new(kind: Kind, symbol: Symbol, location: Location) -> Token {
        Token { kind, after_space: false, never_expands: false, symbol, location }
    }

    /// A token that marks a place and has no text.
    pub fn marker(kind: Kind, location: Location) -> Token {
        Token::new(kind, Names::EMPTY, location)
    }
}

macro_rules! kinds {
    ($($punctuator:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            Identifier,
            Number,
            Character,
            String,
            /// A byte that starts no token, or a quote that is never closed.
            Stray,
            OpenComment,
            Newline,
            /// Ends the input, a directive's line or a macro's argument.
            End,
            /// Ends the expansion of the macro that the symbol names.
            EndOfMacro,
            $($punctuator,)*
        }

        impl Kind {
            pub fn punctuation(self) -> Option<&'static str> {
                match self {
                    $(Kind::$punctuator => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    OpenParen "(" CloseParen ")" OpenBracket "[" CloseBracket "]" OpenBrace "{" CloseBrace "}"
    Dot "." Arrow "->" Ellipsis "..." Comma "," Colon ":" Semicolon ";" Question "?" Hash "#" HashHash "##"
    Plus "+" Minus "-" Star "*" Slash "/" Percent "%" Amp "&" Pipe "|" Caret "^" ShiftLeft "<<" ShiftRight ">>"
    PlusPlus "++" MinusMinus "--" Tilde "~" Bang "!" AmpAmp "&&" PipePipe "||"
    Less "<" Greater ">" LessEqual "<=" GreaterEqual ">=" EqualEqual "==" BangEqual "!="
    Equal "=" PlusEqual "+=" MinusEqual "-=" StarEqual "*=" SlashEqual "/=" PercentEqual "%="
    AmpEqual "&=" PipeEqual "|=" CaretEqual "^=" ShiftLeftEqual "<<=" ShiftRightEqual ">>="
}

impl Kind {
    /// How tightly a binary operator binds, from 1 for `||`. Other tokens have 0.
    pub fn precedence(self) -> u8 {
        match self {
            Kind::PipePipe => 1,
            Kind::AmpAmp => 2,
            Kind::Pipe => 3,
            Kind::Caret => 4,
            Kind::Amp => 5,
            Kind::EqualEqual | Kind::BangEqual => 6,
            Kind::Less | Kind::Greater | Kind::LessEqual | Kind::GreaterEqual => 7,
            Kind::ShiftLeft | Kind::ShiftRight => 8,
            Kind::Plus | Kind::Minus => 9,
            Kind::Star | Kind::Slash | Kind::Percent => 10,
            _ => 0,
        }
    }
}

pub struct Names {
    bytes: Vec<u8>,
    ranges: PrimaryMap<Symbol, (u32, u32)>,
    table: HashTable<Symbol>,
}

impl Names {
    pub const EMPTY: Symbol = Symbol(0);

    pub fn new() -> Names {
        let mut names = Names {
            bytes: Vec::with_capacity(2048),
            ranges: PrimaryMap::with_capacity(200),
            table: HashTable::with_capacity(200),
        };
        names.intern(b"");
        names
    }

    pub fn intern(&mut self, text: &[u8]) -> Symbol {
        let Names { bytes, ranges, table } = self;
        let spelling = |&symbol: &Symbol| &bytes[ranges[symbol].0 as usize..ranges[symbol].1 as usize];
        let hash = FxBuildHasher.hash_one(text);
        if let Some(&symbol) = table.find(hash, |symbol| spelling(symbol) == text) {
            return symbol;
        }
        table.insert_unique(hash, ranges.next_key(), |symbol| FxBuildHasher.hash_one(spelling(symbol)));
        let start = bytes.len() as u32;
        bytes.extend_from_slice(text);
        ranges.push((start, bytes.len() as u32))
    }

    pub fn symbols(&self) -> impl DoubleEndedIterator<Item = Symbol> + use<> {
        self.ranges.keys()
    }

    pub fn bytes(&self, symbol: Symbol) -> &[u8] {
        let (start, end) = self.ranges[symbol];
        &self.bytes[start as usize..end as usize]
    }

    pub fn text(&self, symbol: Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(symbol))
    }

    pub fn spelling(&self, token: &Token) -> &[u8] {
        token.kind.punctuation().map_or_else(|| self.bytes(token.symbol), str::as_bytes)
    }

    /// The tokens as they were written, with one space for each gap.
    pub fn join(&self, tokens: &[Token]) -> Vec<u8> {
        let mut text = Vec::new();
        for token in tokens {
            if token.after_space && !text.is_empty() {
                text.push(b' ');
            }
            text.extend_from_slice(self.spelling(token));
        }
        text
    }
}

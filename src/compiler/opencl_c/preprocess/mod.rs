//! The preprocessor: from files to the list of tokens that the parser reads.
//!
//! Tokens come from a stack of pending ones, which macro expansion pushes onto, and then from the
//! innermost open file. An `Err` from any method here means that preprocessing has stopped.

mod condition;
mod directive;
mod expand;
mod include;
mod macros;
mod pragma;
mod predefined;

use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use super::diagnostics::{Checked, Diagnostics};
use super::positions::line_directive;
use super::source::{Location, Sources, Text};
use super::token::{Kind, Names, Symbol, Token};
use super::{lexer, limits};
use crate::compiler::headroom;
use crate::compiler::ir::Position;
use crate::compiler::options::{MacroOption, Options};
use directive::Conditional;
use include::{Header, Includes};
use macros::MacroEntry;
pub use pragma::Pragma;

/// What every phase up to the checked tree shares.
pub struct Session<'a> {
    pub options: &'a Options,
    pub sources: Sources,
    pub names: Names,
    pub diagnostics: Diagnostics,
}

impl Session<'_> {
    pub fn new(options: &Options) -> Session<'_> {
        Session { options, sources: Sources::default(), names: Names::new(), diagnostics: Diagnostics::new(options) }
    }

    pub fn log(&self) -> String {
        self.diagnostics.render(&self.sources, &self.names)
    }
}

#[derive(Default)]
pub struct Preprocessed {
    /// The last is [`Kind::End`].
    pub tokens: Vec<Token>,
    /// Each with the index of the token that follows it.
    pub pragmas: Vec<(usize, Pragma)>,
}

/// What the source is.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A program, and the headers that the application named.
    Program(&'a [(String, Vec<u8>)]),
    /// What [`Preprocessed::render`] wrote, in which no name is a macro.
    Rendered,
}

struct OpenFile {
    text: Rc<Text>,
    /// The offset of its first byte among all sources.
    start: u32,
    position: usize,
    at_line_start: bool,
    conditionals: Vec<Conditional>,
    header: Option<Rc<Header>>,
}

struct Preprocessor<'a, 'b> {
    session: &'a mut Session<'b>,
    file: OpenFile,
    /// The files whose `#include` is being read, outermost first.
    includers: Vec<OpenFile>,
    includes: Includes<'a>,
    /// The next token is the last.
    pending: Vec<Token>,
    macros: SecondaryMap<Symbol, MacroEntry>,
    has_predefined_macros: bool,
    /// How many macro arguments are being expanded.
    argument_depth: usize,
    macro_work: usize,
    /// The name of the last macro that was called from a file, which is where `__LINE__` looks.
    outermost_call: Location,
    counter: u64,
    pragma_state: pragma::State,
    output: Preprocessed,
}

pub fn preprocess(session: &mut Session, source: &[u8], input: Input) -> Checked<Preprocessed> {
    let (name, headers, macros) = match input {
        Input::Program(headers) => {
            (session.options.source_name.as_deref().unwrap_or("<source>"), headers, &session.options.macros[..])
        }
        Input::Rendered => ("<binary>", &[][..], &[][..]),
    };
    let command_line = OpenFile::new(&mut session.sources, "<options>".into(), command_line(macros));
    session.diagnostics.check(limits::SOURCE_BYTES, source.len(), Location::default())?;
    headroom::ask(source.len(), headroom::PER_INPUT_BYTE);
    let main = OpenFile::new(&mut session.sources, name.into(), Text::new(source.into()));
    let mut preprocessor = Preprocessor {
        session,
        file: command_line,
        includers: vec![main],
        includes: Includes::new(headers),
        pending: Vec::new(),
        macros: SecondaryMap::new(),
        has_predefined_macros: matches!(input, Input::Program(_)),
        argument_depth: 0,
        macro_work: 0,
        outermost_call: Location::default(),
        counter: 0,
        pragma_state: pragma::State::default(),
        output: Preprocessed { tokens: Vec::with_capacity(source.len() / 3), pragmas: Vec::new() },
    };
    preprocessor.run()?;
    Ok(preprocessor.output)
}

/// The directives that the `-D` and `-U` options stand for.
fn command_line(macros: &[MacroOption]) -> Rc<Text> {
    let lines = macros.iter().map(|option| match option {
        // The empty line keeps a final backslash from joining the next directive to this one.
        MacroOption::Define { name, text } => format!("#define {name} {}\n\n", text.replace(['\r', '\n'], " ")),
        MacroOption::Undefine(name) => format!("#undef {name}\n\n"),
    });
    Text::new(lines.collect::<String>().into())
}

impl OpenFile {
    fn new(sources: &mut Sources, name: Rc<str>, text: Rc<Text>) -> OpenFile {
        let start = sources.add(name, text.clone());
        OpenFile { text, start, position: 0, at_line_start: true, conditionals: Vec::new(), header: None }
    }

    #[inline]
    fn lexeme(&mut self) -> lexer::Lexeme {
        let lexeme = lexer::next(&self.text.joined, self.position);
        self.position = lexeme.end;
        lexeme
    }

    fn location(&self, position: usize) -> Location {
        Location { offset: self.start + position as u32, expansion: 0 }
    }
}

impl Preprocessor<'_, '_> {
    fn run(&mut self) -> Checked<()> {
        let mut count = 0;
        loop {
            let token = self.next_expanded()?;
            if token.kind == Kind::Stray {
                let message = match self.session.names.bytes(token.symbol)[0] {
                    quote @ (b'"' | b'\'') => format!("missing terminating {} character", char::from(quote)),
                    byte => format!("stray '{}' in the program", byte.escape_ascii()),
                };
                self.session.diagnostics.error(token.location, message);
                continue;
            }
            self.output.tokens.push(token);
            let added = if token.kind == Kind::String { self.spelling(&token).len() } else { 1 };
            count += added;
            self.session.diagnostics.check(limits::TOKENS, count, token.location)?;
            headroom::grown(count, added, headroom::PER_MADE_TOKEN);
            if token.kind == Kind::End {
                headroom::ask(count, headroom::PER_PARSED_TOKEN);
                return Ok(());
            }
        }
    }

    /// The next token of the open file, as it stands.
    #[inline]
    fn lex(&mut self) -> Checked<Token> {
        let lexeme = self.file.lexeme();
        let location = self.file.location(lexeme.start);
        if lexeme.kind == Kind::OpenComment {
            return Err(self.session.diagnostics.fatal(location, "unterminated /* comment"));
        }
        Ok(lexeme.token(&self.file.text.joined, &mut self.session.names, location))
    }

    /// The next token of program text, once the directives before it are obeyed.
    #[inline]
    fn next_from_files(&mut self) -> Checked<Token> {
        loop {
            let mut token = self.lex()?;
            match token.kind {
                Kind::Newline => self.file.at_line_start = true,
                Kind::Hash if self.file.at_line_start => self.directive(token.location)?,
                Kind::End => {
                    for conditional in std::mem::take(&mut self.file.conditionals) {
                        self.error(conditional.location, "unterminated conditional directive");
                    }
                    match self.includers.pop() {
                        Some(includer) => self.file = includer,
                        None => return Ok(token),
                    }
                }
                _ => {
                    token.after_space |= std::mem::take(&mut self.file.at_line_start);
                    return Ok(token);
                }
            }
        }
    }

    /// Reports an error after which preprocessing goes on.
    fn error(&mut self, location: Location, message: impl Into<String>) {
        self.session.diagnostics.error(location, message);
    }

    fn spelling(&self, token: &Token) -> &[u8] {
        self.session.names.spelling(token)
    }

    fn make_token(&mut self, kind: Kind, text: &[u8], location: Location) -> Token {
        Token::new(kind, self.session.names.intern(text), location)
    }
}

impl Preprocessed {
    /// Text that gives these tokens and pragmas again, as [`Input::Rendered`], at the positions that are given.
    pub fn render(&self, names: &Names, positions: &[Position]) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.tokens.len() * 4);
        let mut pragmas = self.pragmas.iter().peekable();
        for (index, token) in self.tokens.iter().enumerate() {
            while let Some((_, pragma)) = pragmas.next_if(|(before, _)| *before == index) {
                text.extend_from_slice(format!("\n#pragma {pragma}\n").as_bytes());
            }
            if let Some(position) = positions.get(index)
                && (text.last() != Some(&b' ') || positions[index - 1] != *position)
            {
                text.extend_from_slice(line_directive(position).as_bytes());
            }
            let spelling = names.spelling(token);
            if token.kind == Kind::String || token.kind == Kind::Character {
                // A continued line between two question marks keeps them from starting a trigraph.
                text.extend(spelling.split(|&byte| byte == b'?').collect::<Vec<_>>().join(&b"?\\\n"[..]));
            } else {
                text.extend_from_slice(spelling);
            }
            text.push(if token.kind == Kind::Semicolon { b'\n' } else { b' ' });
        }
        text
    }
}

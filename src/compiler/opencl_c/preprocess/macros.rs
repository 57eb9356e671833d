//! The table of macros, and `#define`.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::predefined::{self, Computed};
use super::{Preprocessor, lexer};
use crate::compiler::opencl_c::source::Location;
use crate::compiler::opencl_c::token::{Kind, Symbol, Token};

#[derive(Clone, Default)]
pub struct MacroEntry {
    /// Whether `definition` is up to date. Predefined macros are looked up when they are first met.
    is_known: bool,
    pub is_expanding: bool,
    definition: Option<Rc<Macro>>,
}

#[derive(Default)]
pub struct Macro {
    /// `None` for an object-like macro. The variable arguments count as one, the last.
    pub parameters: Option<usize>,
    pub is_variadic: bool,
    pub body: Vec<Piece>,
    pub computed: Option<Computed>,
    /// A predefined macro's text is in no file.
    pub is_predefined: bool,
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub token: Token,
    pub role: Role,
    /// Whether `##` joins it to the piece before.
    pub is_pasted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Argument(usize),
    Quoted(usize),
    /// `__VA_OPT__`, and how many of the next pieces it holds.
    Optional(usize),
}

type Fault = (Location, &'static str);

impl Preprocessor<'_, '_> {
    #[inline]
    pub(super) fn definition(&mut self, name: Symbol) -> Option<&Rc<Macro>> {
        if !self.macros[name].is_known {
            let definition = self.has_predefined_macros.then(|| self.predefined(name)).flatten();
            self.set_macro(name, definition.map(Rc::new));
        }
        self.macros[name].definition.as_ref()
    }

    pub(super) fn is_defined(&mut self, name: Symbol) -> bool {
        self.definition(name).is_some()
    }

    pub(super) fn set_macro(&mut self, name: Symbol, definition: Option<Rc<Macro>>) {
        let entry = &mut self.macros[name];
        (entry.is_known, entry.definition) = (true, definition);
    }

    fn predefined(&mut self, name: Symbol) -> Option<Macro> {
        let name = self.session.names.bytes(name);
        if let Some(computed) = Computed::named(name) {
            let parameters = computed.takes_argument().then_some(1);
            return Some(Macro { parameters, is_variadic: true, computed: Some(computed), ..Macro::default() });
        }
        let text = predefined::text(name, self.session.options)?;
        let tokens = lexer::tokens(text.as_bytes(), &mut self.session.names, Location::default());
        let has_parameters = text.starts_with("(x) ") || text.starts_with("(x, ");
        Some(Macro { is_predefined: true, ..self.read_macro(&tokens, has_parameters, Location::default()).ok()? })
    }

    pub(super) fn define(&mut self, operands: &[Token], end: Location) {
        let Some(name) = self.macro_name(operands, end) else { return };
        let has_parameters = operands.get(1).is_some_and(|token| token.kind == Kind::OpenParen && !token.after_space);
        match self.read_macro(&operands[1..], has_parameters, end) {
            Ok(new) => {
                let old = self.macros[name].definition.as_ref();
                if old.is_some_and(|old| !old.is_predefined && !old.is_same_as(&new)) {
                    let message = format!("'{}' macro redefined", self.session.names.text(name));
                    self.session.diagnostics.warn(operands[0].location, message);
                }
                self.set_macro(name, Some(Rc::new(new)));
            }
            Err((location, message)) => self.error(location, message),
        }
    }

    fn read_macro(&mut self, mut tokens: &[Token], has_parameters: bool, end: Location) -> Result<Macro, Fault> {
        let (mut definition, mut parameters) = (Macro::default(), FxHashMap::default());
        if has_parameters {
            tokens = &tokens[1..];
            definition.is_variadic = self.read_parameters(&mut tokens, &mut parameters, end)?;
            definition.parameters = Some(parameters.len());
        }
        let parameter = |token: &Token| parameters.get(&token.symbol).copied();
        let body = &mut definition.body;
        body.reserve_exact(tokens.len());
        // The index of an open `__VA_OPT__`, and how many parentheses are open inside it.
        let (mut optional, mut depth) = (None, 0usize);
        let (mut tokens, mut paste) = (tokens.iter().peekable(), None);
        while let Some(&token) = tokens.next() {
            let role = match (token.kind, optional) {
                (Kind::HashHash, _) if body.is_empty() => return Err((token.location, "'##' cannot start a macro")),
                (Kind::HashHash, _) => {
                    paste = Some(token.location);
                    continue;
                }
                (Kind::Hash, _) if has_parameters => {
                    let index = tokens.next().and_then(parameter);
                    Role::Quoted(index.ok_or((token.location, "'#' is not followed by a macro parameter"))?)
                }
                (Kind::Identifier, None) if definition.is_variadic && self.spelling(&token) == b"__VA_OPT__" => {
                    tokens.next_if(|next| next.kind == Kind::OpenParen).ok_or((token.location, "expected '('"))?;
                    optional = Some(body.len());
                    Role::Optional(0)
                }
                (Kind::CloseParen, Some(start)) if depth == 0 => {
                    body[start].role = Role::Optional(body.len() - start - 1);
                    optional = None;
                    continue;
                }
                (Kind::OpenParen | Kind::CloseParen, Some(_)) => {
                    depth = if token.kind == Kind::OpenParen { depth + 1 } else { depth - 1 };
                    Role::Plain
                }
                _ => parameter(&token).map_or(Role::Plain, Role::Argument),
            };
            body.push(Piece { token, role, is_pasted: paste.take().is_some() });
        }
        match (paste, optional) {
            (Some(location), _) => Err((location, "'##' cannot end a macro")),
            (_, Some(_)) => Err((end, "expected ')' to close __VA_OPT__")),
            _ => Ok(definition),
        }
    }

    /// Reads up to the closing parenthesis, and says whether the macro is variadic.
    fn read_parameters(
        &mut self,
        tokens: &mut &[Token],
        parameters: &mut FxHashMap<Symbol, usize>,
        end: Location,
    ) -> Result<bool, Fault> {
        let mut next = || tokens.split_off_first().copied().unwrap_or(Token::marker(Kind::End, end));
        loop {
            let first = next();
            let (name, mut after) = match first.kind {
                Kind::CloseParen if parameters.is_empty() => return Ok(false),
                Kind::Identifier => (first.symbol, next()),
                Kind::Ellipsis => (self.session.names.intern(b"__VA_ARGS__"), first),
                _ => return Err((first.location, "expected the name of a macro parameter")),
            };
            if parameters.insert(name, parameters.len()).is_some() {
                return Err((first.location, "duplicate macro parameter"));
            }
            let is_variadic = after.kind == Kind::Ellipsis;
            if is_variadic {
                after = next();
            }
            match after.kind {
                Kind::CloseParen => return Ok(is_variadic),
                Kind::Comma if !is_variadic => {}
                _ => return Err((after.location, "expected ')' after the macro's parameters")),
            }
        }
    }
}

impl Macro {
    fn is_same_as(&self, other: &Macro) -> bool {
        let key = |piece: &Piece| (piece.token.kind, piece.token.symbol, piece.role, piece.is_pasted);
        self.parameters == other.parameters && self.body.iter().map(key).eq(other.body.iter().map(key))
    }
}

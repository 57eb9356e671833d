//! The arithmetic of `#if`, in 64 bits.

use super::{Preprocessor, limits};
use crate::compiler::ir;
use crate::compiler::opencl_c::diagnostics::{Checked, Diagnostics, Reported};
use crate::compiler::opencl_c::literal::{self, Literal};
use crate::compiler::opencl_c::source::Location;
use crate::compiler::opencl_c::token::{Kind, Names, Token};

#[derive(Clone, Copy)]
struct Number {
    bits: i64,
    is_unsigned: bool,
}

impl From<bool> for Number {
    fn from(truth: bool) -> Number {
        Number { bits: truth.into(), is_unsigned: false }
    }
}

impl Preprocessor<'_, '_> {
    /// A condition with an error in it is false.
    pub(super) fn condition(&mut self, operands: &[Token], end: Location) -> Checked<bool> {
        self.push_isolated(operands, end);
        let mut tokens = Vec::new();
        while tokens.last().is_none_or(|last: &Token| last.kind != Kind::End) {
            let token = self.next_expanded()?;
            tokens.push(if self.spelling(&token) == b"defined" { self.defined(token.location)? } else { token });
        }
        let session = &mut *self.session;
        let mut reader = Reader { tokens: &tokens, names: &session.names, diagnostics: &mut session.diagnostics };
        let value = reader.expression(true, 0).and_then(|value| reader.expect(Kind::End).map(|()| value));
        Ok(value.is_ok_and(|value| value.bits != 0))
    }

    /// The value of the `defined` that was just read.
    fn defined(&mut self, location: Location) -> Checked<Token> {
        let has_parentheses = self.take(Kind::OpenParen)?.is_some();
        let name = self.take(Kind::Identifier)?;
        if name.is_none() || (has_parentheses && self.take(Kind::CloseParen)?.is_none()) {
            self.error(location, "'defined' takes the name of a macro");
        }
        let is_defined = name.is_some_and(|name| self.is_defined(name.symbol));
        Ok(self.make_token(Kind::Number, if is_defined { b"1" } else { b"0" }, location))
    }

    fn take(&mut self, kind: Kind) -> Checked<Option<Token>> {
        let token = self.next_unexpanded()?;
        if token.kind != kind {
            self.pending.push(token);
        }
        Ok(Some(token).filter(|token| token.kind == kind))
    }
}

/// In its methods, `live` is false for an operand that is not evaluated.
struct Reader<'a> {
    /// Ends in `End`, which is never passed.
    tokens: &'a [Token],
    names: &'a Names,
    diagnostics: &'a mut Diagnostics,
}

impl Reader<'_> {
    fn advance(&mut self) -> Token {
        let token = self.tokens[0];
        self.tokens = &self.tokens[usize::from(token.kind != Kind::End)..];
        token
    }

    fn expect(&mut self, kind: Kind) -> Checked<()> {
        let token = self.advance();
        if token.kind == kind {
            return Ok(());
        }
        let wanted = kind.punctuation().map_or("an operator".into(), |text| format!("'{text}'"));
        Err(self.diagnostics.error(token.location, format!("expected {wanted} in the preprocessor expression")))
    }

    fn expression(&mut self, live: bool, depth: usize) -> Checked<Number> {
        let condition = self.binary(1, live, depth)?;
        if self.tokens[0].kind != Kind::Question {
            return Ok(condition);
        }
        self.advance();
        let holds = condition.bits != 0;
        let then = self.expression(live && holds, depth + 1)?;
        self.expect(Kind::Colon)?;
        let otherwise = self.expression(live && !holds, depth + 1)?;
        let bits = if holds { then.bits } else { otherwise.bits };
        Ok(Number { bits, is_unsigned: then.is_unsigned || otherwise.is_unsigned })
    }

    fn binary(&mut self, least: u8, live: bool, depth: usize) -> Checked<Number> {
        let mut left = self.unary(live, depth)?;
        while self.tokens[0].kind.precedence() >= least {
            let Token { kind, location, .. } = self.advance();
            let is_settled = kind == if left.bits == 0 { Kind::AmpAmp } else { Kind::PipePipe };
            let right = self.binary(kind.precedence() + 1, live && !is_settled, depth + 1)?;
            if matches!(kind, Kind::Slash | Kind::Percent) && right.bits == 0 && live {
                return Err(self.diagnostics.error(location, "division by zero in the preprocessor expression"));
            }
            left = apply(kind, left, right);
        }
        Ok(left)
    }

    fn unary(&mut self, live: bool, depth: usize) -> Checked<Number> {
        let token = self.advance();
        self.diagnostics.check(limits::NESTING, depth, token.location)?;
        let text = self.names.spelling(&token);
        let value = match token.kind {
            Kind::Plus | Kind::Minus | Kind::Tilde | Kind::Bang => {
                let operand = self.unary(live, depth + 1)?;
                Ok(match token.kind {
                    Kind::Minus => Number { bits: operand.bits.wrapping_neg(), ..operand },
                    Kind::Tilde => Number { bits: !operand.bits, ..operand },
                    Kind::Bang => (operand.bits == 0).into(),
                    _ => operand,
                })
            }
            Kind::OpenParen => {
                let value = self.expression(live, depth + 1)?;
                self.expect(Kind::CloseParen)?;
                Ok(value)
            }
            Kind::Identifier => Ok((text == b"true").into()),
            Kind::Character => literal::character(text).map(|value| Number { bits: value.into(), is_unsigned: false }),
            Kind::Number => literal::number(text, ir::Type::F64).and_then(|number| match number {
                Literal::Integer(integer) => {
                    let bits = integer.value as i64;
                    Ok(Number { bits, is_unsigned: integer.has_unsigned_suffix || bits < 0 })
                }
                Literal::Float(..) => Err("floating constant in the preprocessor expression".into()),
            }),
            _ => Err("expected a value in the preprocessor expression".into()),
        };
        value.map_err(|message| -> Reported { self.diagnostics.error(token.location, message) })
    }
}

fn apply(operator: Kind, left: Number, right: Number) -> Number {
    let is_shift = matches!(operator, Kind::ShiftLeft | Kind::ShiftRight);
    let is_unsigned = left.is_unsigned || (right.is_unsigned && !is_shift);
    let [a, b] = [left, right].map(|number| if is_unsigned { (number.bits as u64).into() } else { number.bits.into() });
    let exact: i128 = match operator {
        Kind::Plus => a + b,
        Kind::Minus => a - b,
        Kind::Star => i128::wrapping_mul(a, b),
        Kind::Slash => a.checked_div(b).unwrap_or(0),
        Kind::Percent => a.checked_rem(b).unwrap_or(0),
        Kind::Amp => a & b,
        Kind::Pipe => a | b,
        Kind::Caret => a ^ b,
        Kind::ShiftLeft => a << b.clamp(0, 64),
        Kind::ShiftRight => a >> b.clamp(0, 64),
        Kind::AmpAmp => return (a != 0 && b != 0).into(),
        Kind::PipePipe => return (a != 0 || b != 0).into(),
        Kind::Less => return (a < b).into(),
        Kind::Greater => return (a > b).into(),
        Kind::LessEqual => return (a <= b).into(),
        Kind::GreaterEqual => return (a >= b).into(),
        Kind::EqualEqual => return (a == b).into(),
        _ => return (a != b).into(),
    };
    Number { bits: exact as i64, is_unsigned }
}

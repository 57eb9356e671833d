//! The types and meanings of the unary, binary and conditional operators.

use super::Parser;
use super::conversion::encloses;
use crate::compiler::builtins::Number;
use crate::compiler::ir::{Binary, Condition};
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::token::Kind;
use crate::compiler::opencl_c::tree::{At, ExprId, ExprKind, divides_integers};
use crate::compiler::opencl_c::types::{self, Type, is_float};

impl Parser<'_, '_> {
    pub(super) fn prefix(&mut self, operator: Kind, operand: ExprId, at: At) -> Checked<ExprId> {
        let ty = self.ty(operand);
        if operator == Kind::Bang && (ty.is_pointer() || ty.number().is_some()) {
            let truth = self.truths(operand)?;
            let opposite = self.with_constant(Binary::Xor, truth, 1, at)?;
            return self.convert(opposite, truth_type(ty.held_as()));
        }
        let Some(number) = ty.number().map(types::promoted).filter(|&n| operator != Kind::Tilde || !is_float(n)) else {
            return self.fail(at, format!("invalid operand {} to unary '{}'", self.quoted(ty), self.text(at)));
        };
        let (ty, operand) = (number.into(), self.convert(operand, number.into())?);
        match (operator, self.tree.exprs[operand].kind) {
            (Kind::Plus, _) => Ok(operand),
            (Kind::Tilde, _) => self.with_constant(Binary::Xor, operand, u64::MAX, at),
            _ if is_float(number) => self.node(ExprKind::FloatNegate(operand), ty, at),
            (_, ExprKind::Constant(bits)) => self.constant(ty, bits.wrapping_neg(), at),
            _ => {
                let zero = self.constant(ty, 0, at)?;
                self.operation(Binary::Sub, zero, operand, at)
            }
        }
    }

    /// An operation on values of one type, or on a pointer and a `long`.
    fn operation(&mut self, op: Binary, left: ExprId, right: ExprId, at: At) -> Checked<ExprId> {
        self.node(ExprKind::Binary { op, left, right, may_fuse: self.may_fuse }, self.ty(left), at)
    }

    fn with_constant(&mut self, op: Binary, left: ExprId, bits: u64, at: At) -> Checked<ExprId> {
        let right = self.constant(self.ty(left), bits, at)?;
        self.operation(op, left, right, at)
    }

    /// Whether each component is not zero.
    fn truths(&mut self, value: ExprId) -> Checked<ExprId> {
        self.convert(value, Number::BOOL.with_width(self.ty(value).held_as().width).into())
    }

    /// An index times an element's size, as a `long`.
    pub(super) fn scale(&mut self, index: ExprId, size: i64, at: At) -> Checked<ExprId> {
        let index = self.convert(index, Type::LONG)?;
        match self.tree.exprs[index].kind {
            ExprKind::Constant(known) => self.constant(Type::LONG, known.wrapping_mul(size as u64), at),
            _ if size == 1 => Ok(index),
            _ => self.with_constant(Binary::Mul, index, size as u64, at),
        }
    }

    pub(super) fn binary(&mut self, operator: Kind, left: ExprId, right: ExprId, at: At) -> Checked<ExprId> {
        let (a, b) = (self.ty(left), self.ty(right));
        let (Some(x), Some(y)) = (a.number(), b.number()) else {
            return self.pointer_operation(operator, left, right, at);
        };
        let number = match operator {
            Kind::AmpAmp | Kind::PipePipe if x.width == 1 && y.width == 1 => {
                return self.logical(operator, left, right, at);
            }
            Kind::ShiftLeft | Kind::ShiftRight if is_float(y) || (y.width > 1 && y.width != x.width) => {
                return self.invalid_operands(left, right, at);
            }
            Kind::ShiftLeft | Kind::ShiftRight => types::promoted(x),
            _ => self.common_number(x, y, at)?,
        };
        let choose = |signed, unsigned, float| match number.signed {
            _ if is_float(number) => float,
            true => Some(signed),
            false => Some(unsigned),
        };
        let op = match operator {
            Kind::Plus => choose(Binary::Add, Binary::Add, Some(Binary::FAdd)),
            Kind::Minus => choose(Binary::Sub, Binary::Sub, Some(Binary::FSub)),
            Kind::Star => choose(Binary::Mul, Binary::Mul, Some(Binary::FMul)),
            Kind::Slash => choose(Binary::SDiv, Binary::UDiv, Some(Binary::FDiv)),
            Kind::Percent => choose(Binary::SRem, Binary::URem, None),
            Kind::Amp => choose(Binary::And, Binary::And, None),
            Kind::Pipe => choose(Binary::Or, Binary::Or, None),
            Kind::Caret => choose(Binary::Xor, Binary::Xor, None),
            Kind::ShiftLeft => choose(Binary::Shl, Binary::Shl, None),
            Kind::ShiftRight => choose(Binary::SShr, Binary::UShr, None),
            _ => return self.relation(operator, number, left, right, at),
        };
        let Some(op) = op else { return self.invalid_operands(left, right, at) };
        let (left, right) = (self.convert(left, number.into())?, self.convert(right, number.into())?);
        if divides_integers(op) && matches!(self.tree.exprs[right].kind, ExprKind::Constant(0)) {
            self.warn(at, "division by zero");
        }
        self.operation(op, left, right, at)
    }

    fn invalid_operands<T>(&mut self, left: ExprId, right: ExprId, at: At) -> Checked<T> {
        let (a, b) = (self.quoted(self.ty(left)), self.quoted(self.ty(right)));
        self.fail(at, format!("invalid operands {a} and {b} to '{}'", self.text(at)))
    }

    /// The type that two numbers are converted to.
    fn common_number(&mut self, a: Number, b: Number, at: At) -> Checked<Number> {
        let (wide, narrow) = if a.width >= b.width { (a, b) } else { (b, a) };
        let rank = |number: Number| (is_float(number), number.component().bits());
        match (wide.width, narrow.width) {
            (1, _) => Ok(types::common(a, b)),
            (_, 1) if rank(narrow) > rank(wide) => {
                self.fail(at, format!("the scalar '{narrow}' has a greater rank than the components of '{wide}'"))
            }
            (_, 2..) if a != b => self.fail(at, format!("there is no implicit conversion between '{a}' and '{b}'")),
            _ => Ok(wide),
        }
    }

    /// `&&` or `||` on scalars.
    fn logical(&mut self, operator: Kind, left: ExprId, right: ExprId, at: At) -> Checked<ExprId> {
        let (left, right) = (self.truth(left)?, self.truth(right)?);
        let settled = self.constant(Type::BOOL, (operator == Kind::PipePipe).into(), at)?;
        let (then, otherwise) = if operator == Kind::AmpAmp { (right, settled) } else { (settled, right) };
        let truth = self.node(ExprKind::Conditional(left, then, otherwise), Type::BOOL, at)?;
        self.convert(truth, Type::INT)
    }

    /// A comparison, or `&&` or `||` on vectors.
    fn relation(&mut self, operator: Kind, number: Number, left: ExprId, right: ExprId, at: At) -> Checked<ExprId> {
        let (left, right) = (self.convert(left, number.into())?, self.convert(right, number.into())?);
        let truth = if matches!(operator, Kind::AmpAmp | Kind::PipePipe) {
            let (left, right) = (self.truths(left)?, self.truths(right)?);
            self.operation(if operator == Kind::AmpAmp { Binary::And } else { Binary::Or }, left, right, at)?
        } else {
            self.compare(operator, number, left, right, at)?
        };
        self.convert(truth, truth_type(number))
    }

    fn compare(&mut self, operator: Kind, number: Number, left: ExprId, right: ExprId, at: At) -> Checked<ExprId> {
        use Condition::*;
        let [signed, unsigned, float] = match operator {
            Kind::EqualEqual => [Eq, Eq, FEq],
            Kind::BangEqual => [Ne, Ne, FNe],
            Kind::Less | Kind::Greater => [SLt, ULt, FLt],
            _ => [SLe, ULe, FLe],
        };
        let condition = if is_float(number) { float } else { [unsigned, signed][usize::from(number.signed)] };
        let is_swapped = matches!(operator, Kind::Greater | Kind::GreaterEqual);
        let ty = Number::BOOL.with_width(number.width).into();
        self.node(ExprKind::Compare { condition, left, right, is_swapped }, ty, at)
    }

    fn pointer_operation(&mut self, operator: Kind, left: ExprId, right: ExprId, at: At) -> Checked<ExprId> {
        let (a, b) = (self.ty(left), self.ty(right));
        let is_comparison = (Kind::EqualEqual.precedence()..=Kind::Less.precedence()).contains(&operator.precedence());
        match (operator, self.tree.types.pointee(a), self.tree.types.pointee(b)) {
            (Kind::AmpAmp | Kind::PipePipe, ..) => self.logical(operator, left, right, at),
            (Kind::Plus, None, Some(_)) if a.is_integer() => self.pointer_operation(operator, right, left, at),
            (Kind::Plus | Kind::Minus, Some(pointee), None) if b.is_integer() => {
                let size = self.stride(pointee, at)?;
                let offset = self.scale(right, if operator == Kind::Plus { size } else { -size }, at)?;
                self.operation(Binary::Offset, left, offset, at)
            }
            (Kind::Minus, Some(x), Some(y)) if self.tree.types.are_compatible(x, y) => {
                self.common_pointer(left, right, at)?;
                let size = self.stride(x, at)? as u64;
                let (left, right) = (self.convert(left, Type::LONG)?, self.convert(right, Type::LONG)?);
                let bytes = self.operation(Binary::Sub, left, right, at)?;
                // The division is exact, so a shift does it.
                let (op, by) =
                    if size.is_power_of_two() { (Binary::SShr, size.ilog2().into()) } else { (Binary::SDiv, size) };
                self.with_constant(op, bytes, by, at)
            }
            _ if is_comparison && (a.is_pointer() || b.is_pointer()) => {
                self.common_pointer(left, right, at)?;
                self.relation(operator, Number::ULONG, left, right, at)
            }
            _ => self.invalid_operands(left, right, at),
        }
    }

    /// How far a pointer moves for each element. As in GNU C, one to `void` moves by bytes.
    fn stride(&mut self, pointee: Type, at: At) -> Checked<i64> {
        Ok(if pointee.is_void() { 1 } else { self.layout(pointee, at)?.size as i64 })
    }

    /// The type that holds either of two values, of which one at least is a pointer.
    fn common_pointer(&mut self, left: ExprId, right: ExprId, at: At) -> Checked<Type> {
        let (a, b) = (self.ty(left), self.ty(right));
        let mixed = |this: &Self| format!("'{}' mixes {} and {}", this.text(at), this.quoted(a), this.quoted(b));
        match (self.tree.types.pointee(a), self.tree.types.pointee(b)) {
            (Some(_), _) if a == b || self.is_null(right) => Ok(a),
            (_, Some(_)) if self.is_null(left) => Ok(b),
            (Some(x), Some(y)) if encloses(x, y) || encloses(y, x) => {
                let are_compatible = self.tree.types.are_compatible(x, y);
                if !(are_compatible || x.is_void() || y.is_void()) {
                    self.warn(at, mixed(self));
                }
                let pointee = if encloses(x, y) { y.within(x) } else { x.within(y) };
                Ok(self.tree.types.pointer(if are_compatible { pointee } else { Type::VOID.within(pointee) }))
            }
            (Some(_), Some(_)) => self.fail(at, format!("{}, which are in different address spaces", mixed(self))),
            _ if a.is_integer() || b.is_integer() => {
                self.warn(at, mixed(self));
                Ok(if a.is_pointer() { a } else { b })
            }
            _ => self.invalid_operands(left, right, at),
        }
    }

    pub(super) fn conditional(&mut self, test: ExprId, then: ExprId, otherwise: ExprId, at: At) -> Checked<ExprId> {
        let (a, b) = (self.ty(then), self.ty(otherwise));
        let (condition, ty) = match (self.ty(test).vector(), a.number().zip(b.number())) {
            (Some(mask), Some((x, y))) => {
                // Two scalars are not promoted here.
                let rank = |number: &Number| (is_float(*number), number.component().bits(), !number.signed);
                let number = match (x.width, y.width) {
                    (1, 1) => std::cmp::max_by_key(x, y, rank).with_width(mask.width),
                    _ => self.common_number(x, y, at)?,
                };
                if is_float(mask) || number.as_int(true) != mask.as_int(true) {
                    return self.fail(at, format!("'{mask}' cannot choose between values of type '{number}'"));
                }
                let (signed, zero) =
                    (self.convert(test, mask.as_int(true).into())?, self.constant(mask.as_int(true).into(), 0, at)?);
                (self.compare(Kind::Less, mask.as_int(true), signed, zero, at)?, number.into())
            }
            (_, Some((x, y))) => (self.truth(test)?, self.common_number(x, y, at)?.into()),
            _ if a.is_void() || b.is_void() => (self.truth(test)?, Type::VOID),
            _ if a.is_pointer() || b.is_pointer() => (self.truth(test)?, self.common_pointer(then, otherwise, at)?),
            _ if a == b && !a.is_image_or_pipe() => (self.truth(test)?, a),
            _ => return self.invalid_operands(then, otherwise, at),
        };
        let (then, otherwise) = (self.convert(then, ty)?, self.convert(otherwise, ty)?);
        self.node(ExprKind::Conditional(condition, then, otherwise), ty, at)
    }
}

/// What comparing values of this type gives.
fn truth_type(operand: Number) -> Type {
    if operand.width == 1 { Type::INT } else { operand.as_int(true).into() }
}

//! Algebraic rules that the builder applies to each new instruction.

use super::{Builder, Cast, Edge, Function, Op, Scalar, Terminator, Type, Value, Values, evaluate};

pub(super) fn fold(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    if !op.is_lanewise() {
        return None;
    }
    if let Op::Cast(_) = op
        && b.ty(args[0]) == ty
    {
        return Some(args[0]);
    }
    if b.ty(args[0]).scalar == Scalar::F16 && !matches!(op, Op::Cast(_)) {
        let wide: Values = args.iter().map(|&arg| b.cast(Cast::Float, Type::F32, arg)).collect();
        if ty.is_bool() {
            return Some(b.emit(op, ty, &wide));
        }
        let result = b.emit(op, ty.with_scalar(Scalar::F32), &wide);
        return Some(b.cast(Cast::Float, ty, result));
    }
    let bits: Vec<u64> = args.iter().map(|&arg| b.bits(arg)).collect::<Option<_>>()?;
    let result = evaluate::lane(op, ty, b.ty(args[0]), &bits);
    Some(b.constant(ty, result))
}

pub(super) fn branch(function: &Function, condition: Value, [then, otherwise]: [Edge; 2]) -> Terminator {
    match function.bits(condition) {
        Some(0) => Terminator::Jump(otherwise),
        Some(_) => Terminator::Jump(then),
        None => Terminator::Branch(condition, [then, otherwise]),
    }
}

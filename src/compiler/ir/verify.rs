//! Checks that a function is well typed, and that each definition dominates its uses.

use cranelift_entity::SecondaryMap;

use super::{
    Atomic, Binary, Block, Cast, Cfg, Condition, Function, Inst, Op, SubGroup, Terminator, Type, Unary, Value,
};

/// Describes the first fault found.
pub fn verify(function: &Function) -> Result<(), String> {
    let cfg = Cfg::new(function);
    let mut defined_in = SecondaryMap::<Value, Option<Block>>::new();
    if !cfg.predecessors(Function::ENTRY).is_empty() {
        return Err("an edge leads to the entry block".into());
    }
    for &block in &cfg.order {
        let data = &function[block];
        let visible = |defined_in: &SecondaryMap<Value, Option<Block>>, value: Value| {
            function[value].op.is_constant() || defined_in[value].is_some_and(|home| cfg.dominates(home, block))
        };
        for &value in data.params.iter().chain(&data.insts) {
            if let Some(arg) = function[value].args.iter().find(|&&arg| !visible(&defined_in, arg)) {
                return Err(format!("{arg} does not dominate its use in `{}`", function.describe(value)));
            }
            if defined_in[value].replace(block).is_some() || !is_well_typed(function, &function[value]) {
                return Err(format!("`{}` is ill typed or listed twice", function.describe(value)));
            }
        }
        if let Some(value) = data.terminator.uses().find(|&value| !visible(&defined_in, value)) {
            return Err(format!("{value} does not dominate its use at the end of {block}"));
        }
        let types = |values: &[Value]| values.iter().map(|&value| function.ty(value)).collect::<Vec<_>>();
        let operands_fit = match &data.terminator {
            Terminator::Branch(condition, _) => function.ty(*condition) == Type::BOOL,
            Terminator::Return(values) => types(values) == function.results,
            Terminator::Unreachable | Terminator::Jump(_) => true,
        };
        let edges_fit =
            data.terminator.edges().iter().all(|edge| types(&edge.args) == types(&function[edge.target].params));
        if !operands_fit || !edges_fit {
            return Err(format!("the end of {block} is ill typed"));
        }
    }
    Ok(())
}

fn is_well_typed(function: &Function, inst: &Inst) -> bool {
    let (op, ty) = (inst.op, inst.ty);
    let mut args: Vec<Type> = inst.args.iter().map(|&arg| function.ty(arg)).collect();
    if op.mask_position().is_some_and(|position| position + 1 == args.len())
        && args.pop().is_some_and(|mask| !mask.is_bool())
    {
        return false;
    }
    let storable = |ty: Type| ty.is_int() || ty.is_float();
    let indexes = |indices: Type, data: Type| indices.is_int() && indices.bits() >= 32 && indices.lanes == data.lanes;
    match (op, &args[..]) {
        (Op::Param | Op::Fence | Op::Barrier | Op::SubGroup(SubGroup::Barrier), []) | (Op::Call(_), _) => true,
        (Op::Unary(op), &[a]) => {
            let on_ints = matches!(op, Unary::Abs | Unary::LeadingZeros | Unary::TrailingZeros | Unary::CountOnes);
            a == ty && if on_ints { ty.is_int() } else { ty.is_float() }
        }
        (Op::Binary(op, _), &[a, b]) => a == ty && b == ty && binary_takes(op, ty),
        (Op::Compare(condition), &[a, b]) => {
            use Condition::*;
            let fits = if matches!(condition, Eq | Ne | SLt | SLe | ULt | ULe) { a.is_int() } else { a.is_float() };
            a == b && fits && ty == Type::BOOL.with_lanes(a.lanes)
        }
        (Op::Cast(cast), &[a]) => a.lanes == ty.lanes && cast_takes(cast, a, ty),
        (Op::Fma, &[a, b, c]) => ty.is_float() && [a, b, c] == [ty; 3],
        (Op::Select, &[condition, a, b]) => {
            condition.is_bool() && [1, ty.lanes].contains(&condition.lanes) && [a, b] == [ty; 2]
        }
        (Op::Load(_), [Type::PTR]) => storable(ty),
        (Op::Store(_), &[Type::PTR, value]) => storable(value),
        (Op::Atomic(Atomic::CompareExchange, _), &[Type::PTR, expected, value]) => {
            ty.is_int() && [expected, value] == [ty; 2]
        }
        (Op::Atomic(Atomic::Exchange, _), &[Type::PTR, value]) => value == ty && storable(ty),
        (Op::Atomic(Atomic::Update(op), _), &[Type::PTR, value]) => value == ty && binary_takes(op, ty),
        (Op::CallHost(_), [Type::I64, Type::I64, Type::I64, Type::I64]) => ty == Type::I64,
        (Op::SlotAddress(_) | Op::GlobalAddress(_), []) | (Op::Index, [Type::PTR, Type::I32]) => ty == Type::PTR,
        (Op::Query(..) | Op::Argument(_), []) => storable(ty),
        (Op::CopyMemory, [Type::PTR, Type::PTR, Type::I64]) | (Op::FillMemory, [Type::PTR, Type::I8, Type::I64]) => {
            true
        }
        (Op::Result(_), [_]) => matches!(function[inst.args[0]].op, Op::Call(_)),
        (Op::Get(variable), []) => ty == function.variables[variable],
        (Op::Set(variable), &[value]) => value == function.variables[variable],
        (Op::IsInSpace(_), [Type::PTR]) | (Op::AnyItem, [Type::BOOL]) => ty == Type::BOOL,
        (Op::SubGroup(SubGroup::Ballot), [Type::BOOL]) => ty == Type::I64,
        (Op::SubGroup(SubGroup::Shuffle), &[value, Type::I32]) => value == ty,
        (
            Op::SubGroup(SubGroup::Reduce(op, _) | SubGroup::InclusiveScan(op) | SubGroup::ExclusiveScan(op)),
            &[a, b],
        ) => [a, b] == [ty; 2] && binary_takes(op, ty),
        (Op::Splat, &[a]) => a == ty.lane(),
        (Op::Pack, lanes) => lanes.len() == ty.lanes as usize && lanes.iter().all(|&lane| lane == ty.lane()),
        (Op::Extract(lane), &[a]) => lane < a.lanes && ty == a.lane(),
        (Op::Shuffle(list), &[a, b]) => [a, b] == [ty; 2] && function.lists[list].len() == ty.lanes as usize,
        (Op::Permute, &[a, indices]) => a == ty && indices == Type::I32.with_lanes(ty.lanes),
        (Op::Any | Op::All, &[a]) => a.is_bool() && ty == Type::BOOL,
        (Op::MaskBits, &[a]) => a.is_bool() && ty == Type::I64,
        (Op::Gather(..), &[Type::PTR, indices]) => indexes(indices, ty) && storable(ty),
        (Op::Scatter(..), &[Type::PTR, indices, value]) => indexes(indices, value) && storable(value),
        (Op::LoadPieces(_), addresses) => ty.bytes() == 16 * addresses.len() as u32,
        (Op::StorePieces(_), [value, addresses @ ..]) => value.bytes() == 16 * addresses.len() as u32,
        (Op::Copy, &[a]) => a == ty,
        (Op::Half(half), &[a]) => half < 2 && a == ty.with_lanes(ty.lanes * 2),
        (Op::Join, &[a, b]) => a == b && ty == a.with_lanes(a.lanes * 2),
        (Op::Reinterpret, &[a]) => a.is_vector() && (a.is_bool() || ty.is_bool() || a.bytes() == ty.bytes()),
        (Op::Narrow(_), &[a, b]) => ty.lane() == Type::I32 && [a, b] == [ty; 2],
        (Op::MulHalves { .. }, &[a, b]) => ty.lane() == Type::I64 && [a, b] == [ty; 2],
        (Op::Scratch, []) => ty == Type::PTR,
        _ => false,
    }
}

fn binary_takes(op: Binary, ty: Type) -> bool {
    use Binary::*;
    match op {
        FAdd | FSub | FMul | FDiv | FLesser | FGreater => ty.is_float(),
        And | Or | Xor => ty.is_int() || ty.is_bool(),
        Offset => ty.lane() == Type::PTR,
        _ => ty.is_int(),
    }
}

fn cast_takes(cast: Cast, from: Type, to: Type) -> bool {
    let is_word = |ty: Type| ty.bits() >= 32;
    match cast {
        Cast::Bits => from != to && from.as_int() == to.as_int(),
        Cast::Truncate => from.is_int() && to.is_int() && to.bits() < from.bits(),
        Cast::ZeroExtend | Cast::SignExtend => {
            (from.is_int() || from.is_bool()) && to.is_int() && to.bits() > from.bits()
        }
        Cast::Float => from.is_float() && to.is_float() && (from.bits() == 32) != (to.bits() == 32),
        Cast::SignedToFloat | Cast::UnsignedToFloat => from.is_int() && to.is_float() && is_word(from) && is_word(to),
        Cast::FloatToSigned => from.is_float() && to.is_int() && is_word(from) && is_word(to),
    }
}

//! Functions that producers import and expect the driver to supply: LLVM's intrinsics, and OpenCL C built-ins
//! for which they know no instruction.

use spirv::Op as SpirvOp;

use super::arithmetic::is_negative;
use super::library::Sign::{Signed, Unsigned};
use super::{Expression, Lowering, Rule, any_number};
use crate::compiler::builtins;
use crate::compiler::ir::{Binary, Builder, Condition, Op, Type, Value, Values};
use crate::compiler::spirv::declarations::FunctionData;
use crate::compiler::spirv::instruction::{Result, first, require, unsupported};

pub fn is_supplied(function: &FunctionData) -> bool {
    let is_built_in = |(name, _)| builtins::is_builtin(name);
    !function.has_body && (function.name.starts_with("llvm.") || demangle(&function.name).is_some_and(is_built_in))
}

/// The name and the parameters' codes in clang's name for a built-in.
fn demangle(mangled: &str) -> Option<(&str, &str)> {
    if let "__to_global" | "__to_local" | "__to_private" = mangled {
        return Some((&mangled[2..], ""));
    }
    let counted = mangled.strip_prefix("_Z")?;
    let (length, rest) = counted.split_at(counted.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

/// Whether the first integer type among mangled parameters is unsigned.
fn starts_unsigned(codes: &str) -> bool {
    codes.chars().find(|&code| "achstijlm".contains(code)).is_some_and(|code| "htjm".contains(code))
}

/// `usub.sat` from `llvm.usub.sat.i32`: the parts that name types end in a number.
fn without_types(intrinsic: &str) -> &str {
    let is_type =
        |part: &str| part.starts_with(['i', 'f', 'p', 'v']) && part[1..].starts_with(|c: char| c.is_ascii_digit());
    let mut stem = intrinsic;
    while let Some((rest, _)) = stem.rsplit_once('.').filter(|&(_, last)| is_type(last)) {
        stem = rest;
    }
    stem
}

impl<'a> Lowering<'a> {
    pub(super) fn supplied(&mut self, name: &str, e: &Expression<'a>) -> Result<Values> {
        if let Some((name, codes)) = demangle(name) {
            return self.forward(name, if starts_unsigned(codes) { Unsigned } else { Signed }, e);
        }
        let stem = without_types(name.trim_start_matches("llvm."));
        if let Some(rule) = intrinsic_rule(stem) {
            return rule(self, e);
        }
        let (built_in, sign, count) =
            same_built_in(stem).ok_or_else(|| unsupported(format!("the intrinsic '{name}'")))?;
        // Further arguments only say which results are undefined.
        self.forward(built_in, sign, &Expression { operands: &e.operands[..e.operands.len().min(count)], ..*e })
    }

    fn reduce_vector(&mut self, e: &Expression, op: Binary) -> Result<Values> {
        let class =
            if matches!(op, Binary::And | Binary::Or | Binary::Xor) { |ty: Type| !ty.is_float() } else { Type::is_int };
        let vector = self.numbers(first::<1>(e.operands)?[0], class)?;
        Ok(self.reduce(op, &vector))
    }

    fn three_way_compare(&mut self, e: &Expression, less: Condition) -> Result<Values> {
        let ty = e.component(Type::is_int)?;
        self.each(e.operands, Type::is_int, |b, [x, y]| {
            let [above, below] = [b.compare(less, y, x), b.compare(less, x, y)].map(|truth| b.resize(ty, truth, false));
            b.binary(Binary::Sub, above, below)
        })
    }
}

/// The built-in that does an intrinsic's job, and how many arguments it takes.
fn same_built_in(intrinsic: &str) -> Option<(&str, super::library::Sign, usize)> {
    Some(match intrinsic {
        "sadd.sat" => ("add_sat", Signed, 2),
        "uadd.sat" => ("add_sat", Unsigned, 2),
        "ssub.sat" => ("sub_sat", Signed, 2),
        "usub.sat" => ("sub_sat", Unsigned, 2),
        "smin" | "smax" => (&intrinsic[1..], Signed, 2),
        "umin" | "umax" => (&intrinsic[1..], Unsigned, 2),
        "abs" => ("abs", Signed, 1),
        "ctlz" => ("clz", Unsigned, 1),
        "cttz" => ("ctz", Unsigned, 1),
        "ctpop" => ("popcount", Unsigned, 1),
        "bitreverse" => ("bit_reverse", Unsigned, 1),
        "minnum" | "minimumnum" => ("fmin", Signed, 2),
        "maxnum" | "maximumnum" => ("fmax", Signed, 2),
        "fmuladd" => ("mad", Signed, 3),
        "powi" => ("pown", Signed, 2),
        "roundeven" | "nearbyint" => ("rint", Signed, 1),
        "fabs" | "sqrt" | "floor" | "ceil" | "trunc" | "rint" | "round" | "copysign" | "fma" | "ldexp" | "pow"
        | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan"
        | "atan2" | "sinh" | "cosh" | "tanh" => (intrinsic, Signed, 3),
        _ => return None,
    })
}

fn intrinsic_rule(intrinsic: &str) -> Option<Rule> {
    use Binary::*;
    Some(match intrinsic {
        "memcpy" | "memcpy.inline" | "memmove" => |l, e| l.copy_sized(e.operands).map(|()| Values::new()),
        "memset" | "memset.inline" => |l, e| {
            let [to, byte, size] = first(e.operands)?;
            let args = [l.address(to)?.0, l.integer(byte, Type::I8, false)?, l.integer(size, Type::I64, false)?];
            l.b.emit(Op::FillMemory, Type::VOID, &args);
            Ok(Values::new())
        },
        "assume"
        | "lifetime.start"
        | "lifetime.end"
        | "experimental.noalias.scope.decl"
        | "donothing"
        | "sideeffect"
        | "prefetch"
        | "trap"
        | "debugtrap"
        | "invariant.start"
        | "invariant.end" => |l, e| Ok(l.zero(e.ty)),
        "expect" | "arithmetic.fence" | "launder.invariant.group" | "strip.invariant.group" | "ptr.annotation" => {
            super::rule(SpirvOp::ExpectKHR)?
        }
        "fshl" => |l, e| {
            l.each(e.operands, Type::is_int, |b, [high, low, count]| funnel_shift(b, [high, low], count, [Shl, UShr]))
        },
        "fshr" => |l, e| {
            l.each(e.operands, Type::is_int, |b, [high, low, count]| funnel_shift(b, [low, high], count, [UShr, Shl]))
        },
        "bswap" => |l, e| {
            let (ty, values) = (e.component(Type::is_int)?, l.typed(first::<1>(e.operands)?[0], e.ty)?);
            let mut bytes = l.repack(&values, Type::I8);
            bytes.chunks_mut(ty.bytes() as usize).for_each(<[Value]>::reverse);
            Ok(l.repack(&bytes, ty))
        },
        "scmp" => |l, e| l.three_way_compare(e, Condition::SLt),
        "ucmp" => |l, e| l.three_way_compare(e, Condition::ULt),
        "fptosi.sat" => |l, e| l.convert(e, (Type::is_float, Signed), (Type::is_int, Signed), true),
        "fptoui.sat" => |l, e| l.convert(e, (Type::is_float, Signed), (Type::is_int, Unsigned), true),
        "uadd.with.overflow" => |l, e| l.with_high_part(e, Add, |b, [x, _], sum| b.compare(Condition::ULt, sum, x)),
        "usub.with.overflow" => |l, e| l.with_high_part(e, Sub, |b, [x, y], _| b.compare(Condition::ULt, x, y)),
        "sadd.with.overflow" => |l, e| l.with_high_part(e, Add, |b, [x, y], sum| sum_overflows(b, x, y, sum)),
        "ssub.with.overflow" => {
            |l, e| l.with_high_part(e, Sub, |b, [x, y], difference| sum_overflows(b, difference, y, x))
        }
        "umul.with.overflow" => |l, e| {
            l.with_high_part(e, Mul, |b, [x, y], _| {
                let high = b.binary(UMulHigh, x, y);
                b.compare_imm(Condition::Ne, high, 0)
            })
        },
        "smul.with.overflow" => |l, e| {
            l.with_high_part(e, Mul, |b, [x, y], low| {
                let (high, sign) = (b.binary(SMulHigh, x, y), b.binary_imm(SShr, low, -1));
                b.compare(Condition::Ne, high, sign)
            })
        },
        "vector.reduce.add" => |l, e| l.reduce_vector(e, Add),
        "vector.reduce.mul" => |l, e| l.reduce_vector(e, Mul),
        "vector.reduce.and" => |l, e| l.reduce_vector(e, And),
        "vector.reduce.or" => |l, e| l.reduce_vector(e, Or),
        "vector.reduce.xor" => |l, e| l.reduce_vector(e, Xor),
        "vector.reduce.smin" => |l, e| l.reduce_vector(e, SMin),
        "vector.reduce.smax" => |l, e| l.reduce_vector(e, SMax),
        "vector.reduce.umin" => |l, e| l.reduce_vector(e, UMin),
        "vector.reduce.umax" => |l, e| l.reduce_vector(e, UMax),
        "vector.reduce.fadd" => |l, e| {
            let [start, vector] = first(e.operands)?;
            let (ty, mut terms) = (e.component(Type::is_float)?, l.typed(start, e.ty)?);
            terms.extend(l.numbers(vector, any_number)?);
            require(l.types_of(&terms).all(|term| term == ty), "the vector has the wrong type")?;
            Ok(l.reduce(FAdd, &terms))
        },
        _ => return None,
    })
}

/// Shifts `kept` by `count`, and fills the gap with the nearest bits of `other`.
fn funnel_shift(b: &mut Builder, [kept, other]: [Value; 2], count: Value, [forward, back]: [Binary; 2]) -> Value {
    // Two steps back, since the width itself is not a count.
    let (shifted, halfway, rest) = (b.binary(forward, kept, count), b.binary_imm(back, other, 1), b.not(count));
    let filling = b.binary(back, halfway, rest);
    b.binary(Binary::Or, shifted, filling)
}

/// Whether the signs of both terms differ from that of their sum.
fn sum_overflows(b: &mut Builder, x: Value, y: Value, sum: Value) -> Value {
    let (from_x, from_y) = (b.binary(Binary::Xor, x, sum), b.binary(Binary::Xor, y, sum));
    let from_both = b.binary(Binary::And, from_x, from_y);
    is_negative(b, from_both)
}

//! Conversions between numbers, and casts of their bits.

use spirv::{Decoration, FPRoundingMode, Op};

use super::library::Sign::{self, Signed, Unsigned};
use super::{Class, Expression, Lowering, Rule, any_number};
use crate::compiler::builtins::{self, Rounding};
use crate::compiler::ir::{Binary, Cast, Condition, Type, Value, Values};
use crate::compiler::spirv::instruction::{Result, first, invalid, require};

type Side = (Class, Sign);
const SIGNED: Side = (Type::is_int, Signed);
const UNSIGNED: Side = (Type::is_int, Unsigned);
const FLOAT: Side = (Type::is_float, Signed);

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::ConvertFToS => |l, e| l.convert(e, FLOAT, SIGNED, false),
        Op::ConvertFToU => |l, e| l.convert(e, FLOAT, UNSIGNED, false),
        Op::ConvertSToF => |l, e| l.convert(e, SIGNED, FLOAT, false),
        Op::ConvertUToF => |l, e| l.convert(e, UNSIGNED, FLOAT, false),
        Op::FConvert => |l, e| l.convert(e, FLOAT, FLOAT, false),
        Op::SConvert => |l, e| l.convert(e, SIGNED, SIGNED, false),
        Op::UConvert | Op::ConvertPtrToU => |l, e| l.convert(e, UNSIGNED, UNSIGNED, false),
        Op::SatConvertSToU => |l, e| l.convert(e, SIGNED, UNSIGNED, true),
        Op::SatConvertUToS => |l, e| l.convert(e, UNSIGNED, SIGNED, true),
        Op::ConvertUToPtr => |l, e| l.each(e.operands, Type::is_int, |b, [x]| b.resize(Type::PTR, x, false)),
        Op::Bitcast => |l, e| l.bitcast(e),
        _ => return None,
    })
}

pub fn rounding(mode: u32) -> Result<Rounding> {
    Ok(match FPRoundingMode::from_u32(mode).ok_or_else(|| invalid("the rounding mode is unknown"))? {
        FPRoundingMode::RTE => Rounding::NearestEven,
        FPRoundingMode::RTZ => Rounding::TowardZero,
        FPRoundingMode::RTP => Rounding::Up,
        FPRoundingMode::RTN => Rounding::Down,
    })
}

impl<'a> Lowering<'a> {
    pub(super) fn convert(&mut self, e: &Expression, from: Side, to: Side, saturates: bool) -> Result<Values> {
        let (decorations, target) = (&self.module.decorations, to.1.number(e.component(to.0)?, 1));
        let saturates = saturates || decorations.has(e.id, Decoration::SaturatedConversion);
        let saturates = saturates && target.component().is_int();
        let mode = decorations.get(e.id, Decoration::FPRoundingMode).map(rounding).transpose()?;
        self.each(e.operands, from.0, |b, [x]| {
            let source = from.1.number(b.ty(x), 1);
            builtins::convert(b, x, source, target, mode, saturates)
        })
    }

    fn bitcast(&mut self, e: &Expression) -> Result<Values> {
        let [id] = first(e.operands)?;
        if self.built_in(id).is_some() {
            return Ok(self.operand_or_built_in(id)?.values);
        }
        let (from, to) = (self.operand(id)?, e.ty.value_types());
        require(!from.ty.is_aggregate() && !e.ty.is_aggregate(), "an aggregate cannot be cast")?;
        // Producers also cast between handles, such as events and pointers to them.
        if self.types_of(&from.values).eq(to.iter().copied()) {
            return Ok(from.values);
        }
        let from = self.numbers(id, any_number)?;
        let same_size = self.types_of(&from).map(Type::bits).sum::<u32>() == to.iter().map(|ty| ty.bits()).sum();
        require(same_size, "the types differ in size")?;
        Ok(self.repack(&from, to[0]))
    }

    /// Cuts or joins the bits of some components into components of another type, lowest first.
    pub(super) fn repack(&mut self, components: &[Value], to: Type) -> Values {
        let b = &mut self.b;
        let (from, wide) = (b.ty(components[0]), to.as_int());
        let integers: Values = components.iter().map(|&x| b.cast(Cast::Bits, from.as_int(), x)).collect();
        let mut packed = Values::new();
        if from.bits() <= to.bits() {
            for parts in integers.chunks((to.bits() / from.bits()) as usize) {
                let low = b.resize(wide, parts[0], false);
                packed.push((1..).zip(&parts[1..]).fold(low, |joined, (at, &part)| {
                    let part = b.resize(wide, part, false);
                    let part = b.binary_imm(Binary::Shl, part, at * i64::from(from.bits()));
                    b.binary(Binary::Or, joined, part)
                }));
            }
        } else {
            for (whole, shift) in
                integers.iter().flat_map(|&x| (0..from.bits()).step_by(to.bits() as usize).map(move |at| (x, at)))
            {
                let part = b.binary_imm(Binary::UShr, whole, shift.into());
                packed.push(if to.is_bool() {
                    let bit = b.binary_imm(Binary::And, part, 1);
                    b.compare_imm(Condition::Ne, bit, 0)
                } else {
                    b.resize(wide, part, false)
                });
            }
        }
        packed.into_iter().map(|x| b.cast(Cast::Bits, to, x)).collect()
    }
}

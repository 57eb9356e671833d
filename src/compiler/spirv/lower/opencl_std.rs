//! The `OpenCL.std` instruction set, whose names are mostly those of OpenCL C.

use spirv::OpenclStd100Op as Std;

use super::conversions::rounding;
use super::library::Sign::{Signed, Unsigned};
use super::{Expression, Lowering, any_number};
use crate::compiler::builtins::{Number, Rounding};
use crate::compiler::ir::Values;
use crate::compiler::spirv::instruction::{Result, first, require, split, unsupported};

/// What a vector's width adds to a name.
pub fn width_suffix(width: usize) -> String {
    if width > 1 { width.to_string() } else { String::new() }
}

impl<'a> Lowering<'a> {
    pub(super) fn opencl_std(&mut self, e: &Expression<'a>) -> Result<Values> {
        use Std::*;
        let ([set, number], operands) = split(e.operands)?;
        self.module.instruction_set(set)?;
        let op = Std::from_u32(number).ok_or_else(|| unsupported(format!("OpenCL.std instruction {number}")))?;
        let (e, name) = (&Expression { operands, ..*e }, format!("{op:?}"));
        match op {
            fclamp => self.forward("clamp", Signed, e),
            fmax_common => self.forward("max", Signed, e),
            fmin_common => self.forward("min", Signed, e),
            ldexp | pown | rootn | printf => self.forward(&name, Signed, e),
            fract | modf | sincos | frexp | lgamma_r | remquo => {
                let mut args = self.args(operands, Signed)?;
                require(args.len() >= 2, "it has too few operands")?;
                let (number, pointer) = (args[0].number()?, args.remove(args.len() - 1));
                let written =
                    if matches!(op, fract | modf | sincos) { number } else { Number::INT.with_width(number.width) };
                args.push(pointer.pointing_to(written)?);
                self.invoke(&name, &args, e.ty)
            }
            s_upsample => {
                let [high, low] = first(operands)?;
                let args = [self.arg(high, Signed)?, self.arg(low, Unsigned)?];
                self.invoke("upsample", &args, e.ty)
            }
            vloadn => self.vector_load("vload", None, e),
            vload_half | vload_halfn => self.vector_load("vload_half", Some(Number::HALF), e),
            vloada_halfn => self.vector_load("vloada_half", Some(Number::HALF), e),
            vstoren => self.vector_store("vstore", None, e),
            vstore_half | vstore_halfn | vstore_half_r | vstore_halfn_r => {
                self.vector_store("vstore_half", Some(Number::HALF), e)
            }
            vstorea_halfn | vstorea_halfn_r => self.vector_store("vstorea_half", Some(Number::HALF), e),
            prefetch => Ok(Values::new()),
            _ => match name.split_at_checked(2) {
                Some(("s_", name)) => self.forward(name, Signed, e),
                Some(("u_", name)) => self.forward(name, Unsigned, e),
                _ => self.forward(&name, Unsigned, e),
            },
        }
    }

    /// `stored` is the type in memory, if that is not the vector's own.
    fn vector_load(&mut self, stem: &str, stored: Option<Number>, e: &Expression) -> Result<Values> {
        let [offset, pointer] = first(e.operands)?;
        let stored = stored.unwrap_or(Unsigned.number(e.component(any_number)?, 1));
        let args = [self.arg(offset, Unsigned)?, self.arg(pointer, Unsigned)?.pointing_to(stored)?];
        self.invoke(&format!("{stem}{}", width_suffix(e.ty.value_types().len())), &args, e.ty)
    }

    fn vector_store(&mut self, stem: &str, stored: Option<Number>, e: &Expression) -> Result<Values> {
        let ([data, offset, pointer], mode) = split(e.operands)?;
        let mode = match mode.first().map(|&mode| rounding(mode)).transpose()? {
            None => "",
            Some(Rounding::NearestEven) => "_rte",
            Some(Rounding::TowardZero) => "_rtz",
            Some(Rounding::Up) => "_rtp",
            Some(Rounding::Down) => "_rtn",
        };
        let data = self.arg(data, Unsigned)?;
        let (stored, width) = (stored.unwrap_or(data.number()?.with_width(1)), width_suffix(data.values.len()));
        let args = [data, self.arg(offset, Unsigned)?, self.arg(pointer, Unsigned)?.pointing_to(stored)?];
        self.invoke(&format!("{stem}{width}{mode}"), &args, e.ty)
    }
}

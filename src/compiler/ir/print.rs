//! The IR as text, for people and for tests.

use std::fmt::{self, Display, Formatter};

use super::evaluate::float_value;
use super::{Access, AccessKind, Cfg, Edge, Function, Op, Terminator, Value};

impl Function {
    fn operand(&self, value: Value) -> String {
        let ty = self.ty(value);
        match self[value].op {
            Op::Const(bits) if ty.is_float() => format!("{:?}", float_value(ty, bits)),
            Op::Const(bits) if ty.is_bool() => (bits != 0).to_string(),
            Op::Const(bits) => ty.signed(bits).to_string(),
            Op::Lanes(list) => format!("{:?}", self.lists[list]),
            Op::Undef => "undef".into(),
            _ => value.to_string(),
        }
    }

    fn operands(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.operand(value)).collect::<Vec<_>>().join(", ")
    }

    fn edge(&self, edge: &Edge) -> String {
        format!("{}({})", edge.target, self.operands(&edge.args))
    }

    fn mnemonic(&self, op: Op) -> String {
        let access = |name: &str, access: Access| {
            let kind = if access.kind == AccessKind::Plain { String::new() } else { format!(".{:?}", access.kind) };
            format!("{name}.{:?}{kind}{:+}", access.space, access.offset)
        };
        let text = match op {
            Op::Call(callee) => return format!("call {}", self.callees[callee]),
            Op::Unary(op) => format!("{op:?}"),
            Op::Binary(op, promise) => {
                format!("{op:?}{}{}", ["", ".nsw"][promise.signed as usize], ["", ".nuw"][promise.unsigned as usize])
            }
            Op::Compare(condition) => format!("{condition:?}"),
            Op::Cast(cast) => format!("{cast:?}"),
            Op::Load(how) => access("load", how),
            Op::Store(how) => access("store", how),
            Op::LoadPieces(how) => access("loadpieces", how),
            Op::StorePieces(how) => access("storepieces", how),
            Op::Gather(how, scale) => format!("{}*{scale}", access("gather", how)),
            Op::Scatter(how, scale) => format!("{}*{scale}", access("scatter", how)),
            Op::Shuffle(list) => format!("shuffle{:?}", self.lists[list]),
            Op::CallHost(_) => "callhost".into(),
            other => format!("{other:?}"),
        };
        text.to_lowercase()
    }

    /// One instruction as a line of text.
    pub fn describe(&self, value: Value) -> String {
        let inst = &self[value];
        let text = format!("{} {}", self.mnemonic(inst.op), self.operands(&inst.args));
        format!("{value}: {} = {}", inst.ty, text.trim_end())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "function {}", self.name)?;
        for (slot, layout) in &self.slots {
            writeln!(f, "  {slot}: {} bytes", layout.size)?;
        }
        for &block in &Cfg::new(self).order {
            let data = &self[block];
            let params: Vec<_> = data.params.iter().map(|&param| format!("{param}: {}", self.ty(param))).collect();
            writeln!(f, "{block}({}):{}", params.join(", "), if data.cold { " cold" } else { "" })?;
            for &value in &data.insts {
                match self.position(value) {
                    Some(position) => writeln!(f, "    {:<60} ; {position}", self.describe(value))?,
                    None => writeln!(f, "    {}", self.describe(value))?,
                }
            }
            match &data.terminator {
                Terminator::Unreachable => writeln!(f, "    unreachable")?,
                Terminator::Jump(edge) => writeln!(f, "    jump {}", self.edge(edge))?,
                Terminator::Branch(condition, [then, otherwise]) => writeln!(
                    f,
                    "    branch {}, {}, {}",
                    self.operand(*condition),
                    self.edge(then),
                    self.edge(otherwise)
                )?,
                Terminator::Return(values) => writeln!(f, "    return {}", self.operands(values))?,
            }
        }
        Ok(())
    }
}

//! The names and decorations that change how we read a module. The rest are hints.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, FunctionParameterAttribute, LinkageType};

use super::instruction::{Id, Result, first, invalid, split, string};
use crate::compiler::module::Linkage;

/// What DPC++ emits for `HostAccessINTEL`, from the extension's first draft.
const DRAFT_HOST_ACCESS: u32 = 6147;

/// The decorations that have one number or none.
const NUMERIC: [Decoration; 14] = {
    use Decoration::*;
    [
        Alignment,
        AlignmentId,
        BuiltIn,
        CPacked,
        FPFastMathMode,
        FPRoundingMode,
        FuncParamAttr,
        NoContraction,
        NoSignedWrap,
        NoUnsignedWrap,
        Restrict,
        SaturatedConversion,
        SpecId,
        Volatile,
    ]
};

#[derive(Default)]
pub struct Decorations {
    /// For `FuncParamAttr`, a bit for each attribute.
    numbers: FxHashMap<(Id, Decoration), u32>,
    linkages: FxHashMap<Id, (Arc<str>, Linkage)>,
    host_names: FxHashMap<Id, Arc<str>>,
}

impl Decorations {
    /// Takes the operands of `OpDecorate`.
    pub fn add(&mut self, operands: &[u32]) -> Result<()> {
        let ([id, number], rest) = split(operands)?;
        let decoration = Decoration::from_u32(number).filter(|_| number != DRAFT_HOST_ACCESS);
        match decoration {
            Some(Decoration::LinkageAttributes) => {
                let linkage = match rest.last().copied().and_then(LinkageType::from_u32) {
                    Some(LinkageType::Export) => Linkage::Export,
                    Some(LinkageType::Import) => Linkage::Import,
                    Some(LinkageType::LinkOnceODR) => Linkage::Weak,
                    None => return Err(invalid("the linkage type is unknown")),
                };
                self.linkages.insert(id, (string(rest)?.into(), linkage));
            }
            _ if number == DRAFT_HOST_ACCESS || decoration == Some(Decoration::HostAccessINTEL) => {
                self.host_names.insert(id, string(split::<1>(rest)?.1)?.into());
            }
            Some(Decoration::FuncParamAttr) => {
                let [attribute] = first(rest)?;
                self.set(id, Decoration::FuncParamAttr, 1u32.checked_shl(attribute).unwrap_or(0));
            }
            Some(kind) if NUMERIC.contains(&kind) => self.set(id, kind, rest.first().copied().unwrap_or(0)),
            _ => {}
        }
        Ok(())
    }

    /// Takes the operands of `OpGroupDecorate`.
    pub fn add_group(&mut self, operands: &[u32]) -> Result<()> {
        let ([group], targets) = split(operands)?;
        for kind in NUMERIC {
            if let Some(number) = self.get(group, kind) {
                targets.iter().for_each(|&id| self.set(id, kind, number));
            }
        }
        Ok(())
    }

    fn set(&mut self, id: Id, kind: Decoration, number: u32) {
        let earlier = self.numbers.entry((id, kind)).or_default();
        *earlier = if kind == Decoration::FuncParamAttr { *earlier | number } else { number };
    }

    pub fn get(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.numbers.get(&(id, kind)).copied()
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.get(id, kind).is_some()
    }

    pub fn has_attribute(&self, id: Id, attribute: FunctionParameterAttribute) -> bool {
        self.get(id, Decoration::FuncParamAttr).is_some_and(|bits| bits >> attribute as u32 & 1 != 0)
    }

    pub fn linkage(&self, id: Id) -> Option<(Arc<str>, Linkage)> {
        self.linkages.get(&id).cloned()
    }

    pub fn host_name(&self, id: Id) -> Option<Arc<str>> {
        self.host_names.get(&id).cloned()
    }
}

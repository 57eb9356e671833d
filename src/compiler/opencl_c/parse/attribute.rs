//! `__attribute__((..))` and `_Alignas`.

use super::{Keyword, Parser, limits};
use crate::compiler::features::SUB_GROUP_SIZES;
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::token::Kind;
use crate::compiler::opencl_c::tree::At;
use crate::compiler::opencl_c::types::Type;

#[derive(Clone, Default)]
pub struct Attributes {
    pub alignment: Option<u64>,
    pub is_packed: bool,
    pub is_overloadable: bool,
    pub is_weak: bool,
    vector: Option<(At, VectorSize)>,
    pub kernel: KernelAttributes,
}

#[derive(Clone, Copy)]
enum VectorSize {
    Components(u64),
    Bytes(u64),
}

#[derive(Clone, Default)]
pub struct KernelAttributes {
    pub group_size: Option<[usize; 3]>,
    pub sub_group_size: Option<u32>,
    /// As `CL_KERNEL_ATTRIBUTES` reports each.
    pub texts: Vec<String>,
}

/// The alignment of the largest type, `long16`.
const LARGEST_ALIGNMENT: u64 = 128;

const OBEYED: &str = "aligned packed overloadable weak ext_vector_type vector_size reqd_work_group_size \
    work_group_size_hint vec_type_hint intel_reqd_sub_group_size";
/// Hints that change no result.
const IGNORED: &str = "always_inline noinline flatten const pure unused used maybe_unused noreturn nothrow nonnull \
    convergent noduplicate hot cold deprecated warn_unused_result may_alias fallthrough nodebug optnone visibility \
    annotate format opencl_unroll_hint nosvm endian align_value internal_linkage";

pub fn is_attribute(name: &str) -> bool {
    OBEYED.split(' ').chain(IGNORED.split(' ')).any(|known| known == name.trim_matches('_'))
}

impl Parser<'_, '_> {
    /// Reads any attributes at the cursor.
    pub(super) fn attributes(&mut self, into: &mut Attributes) -> Checked<()> {
        while self.eat_keyword(Keyword::Attribute) {
            self.expect(Kind::OpenParen)?;
            self.expect(Kind::OpenParen)?;
            loop {
                if self.peek() == Kind::Identifier {
                    self.nested(|this| this.attribute(into))?;
                }
                if !self.eat(Kind::Comma) {
                    break;
                }
            }
            self.expect(Kind::CloseParen)?;
            self.expect(Kind::CloseParen)?;
        }
        Ok(())
    }

    pub(super) fn skip_attributes(&mut self) -> Checked<()> {
        self.attributes(&mut Attributes::default())
    }

    fn attribute(&mut self, into: &mut Attributes) -> Checked<()> {
        let at = self.advance();
        let name = self.text(at).trim_matches('_').to_owned();
        match name.as_str() {
            "packed" => into.is_packed = true,
            "overloadable" => into.is_overloadable = true,
            "weak" => into.is_weak = true,
            "aligned" if self.peek() == Kind::OpenParen => self.alignment(into)?,
            "aligned" => into.alignment = into.alignment.max(Some(LARGEST_ALIGNMENT)),
            "ext_vector_type" => into.vector = Some((at, VectorSize::Components(self.parenthesized(Self::positive)?))),
            "vector_size" => into.vector = Some((at, VectorSize::Bytes(self.parenthesized(Self::positive)?))),
            "reqd_work_group_size" | "work_group_size_hint" => {
                let mut sizes = [0; 3];
                for (size, before) in sizes.iter_mut().zip([Kind::OpenParen, Kind::Comma, Kind::Comma]) {
                    self.expect(before)?;
                    *size = self.positive()? as usize;
                }
                self.expect(Kind::CloseParen)?;
                if name.starts_with("reqd") {
                    into.kernel.group_size = Some(sizes);
                }
                into.kernel.texts.push(format!("{name}({},{},{})", sizes[0], sizes[1], sizes[2]));
            }
            "vec_type_hint" => {
                let ty = self.parenthesized(Self::type_name)?;
                if ty.number().is_none() {
                    return self.fail(at, "vec_type_hint takes a scalar or vector type");
                }
                into.kernel.texts.push(format!("{name}({})", self.tree.types.describe(ty)));
            }
            "intel_reqd_sub_group_size" => {
                let size = self.parenthesized(Self::positive)? as u32;
                if !SUB_GROUP_SIZES.contains(&size) {
                    return self.fail(at, format!("the sub-group size must be one of {SUB_GROUP_SIZES:?}"));
                }
                into.kernel.sub_group_size = Some(size);
                into.kernel.texts.push(format!("{name}({size})"));
            }
            _ => {
                if !is_attribute(&name) {
                    self.warn(at, format!("unknown attribute '{name}' ignored"));
                }
                if self.peek() == Kind::OpenParen {
                    self.skip_parenthesized()?;
                }
            }
        }
        Ok(())
    }

    fn positive(&mut self) -> Checked<u64> {
        let at = self.cursor;
        match u32::try_from(self.integer_constant()?) {
            Ok(value @ 1..) => Ok(value.into()),
            _ => self.fail(at, "the attribute takes a positive 32-bit integer"),
        }
    }

    /// Reads the parenthesised operand of `aligned` or `_Alignas`.
    pub(super) fn alignment(&mut self, into: &mut Attributes) -> Checked<()> {
        let at = self.cursor;
        let alignment = self.parenthesized(|this| {
            if !this.starts_type(this.cursor) {
                return this.positive();
            }
            let ty = this.type_name()?;
            Ok(this.layout(ty, at)?.align)
        })?;
        if !alignment.is_power_of_two() {
            return self.fail(at, "the alignment is not a power of two");
        }
        self.check_limit(limits::ALIGNMENT, alignment as usize, at)?;
        into.alignment = into.alignment.max(Some(alignment));
        Ok(())
    }

    /// Makes a vector of the type if an attribute asks for one.
    pub(super) fn apply_vector_size(&mut self, ty: Type, attributes: &mut Attributes) -> Checked<Type> {
        let Some((at, size)) = attributes.vector.take() else { return Ok(ty) };
        let Some(number) = ty.scalar_number().filter(|number| !number.component().is_bool()) else {
            return self.fail(at, format!("{} cannot be the component of a vector", self.quoted(ty)));
        };
        let width = match size {
            VectorSize::Components(count) => count,
            VectorSize::Bytes(bytes) => bytes / u64::from(number.bytes()),
        };
        if !matches!(width, 1 | 2 | 3 | 4 | 8 | 16) {
            return self.fail(at, "a vector has 2, 3, 4, 8 or 16 components");
        }
        Ok(Type { kind: Type::from(number.with_width(width as u8)).kind, ..ty })
    }
}

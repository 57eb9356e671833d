//! The built-in functions of OpenCL C, for both front ends.
//!
//! A front end finds an overload with [`resolve`], converts the arguments to its parameters, and calls
//! [`emit`]. Short built-ins are emitted in place. Long ones become calls of `__cl_*` functions, which
//! are built once in a process and which the inliner gets from [`library_function`].

mod atomic;
mod collective;
mod common;
mod convert;
mod definition;
mod expr;
mod geometric;
mod image;
mod integer;
mod library;
mod math;
mod memory;
mod pipe;
mod printf;
mod relational;
mod signature;
mod sub_group;
mod types;
mod work_item;

use std::fmt;

pub use atomic::{atomic, atomic_store};
pub use collective::{Collective, Scope, collective};
pub use convert::{Rounding, convert};
pub use image::{ImageDescriptor, ImageFormat};
pub use library::library_function;
pub use pipe::Pipe;
pub use signature::Params;
pub use types::{Number, Pointee, ValueType};

use super::ir::{Builder, Values};
use definition::{Body, Call, Definition};
use expr::{Expr, Exprs, building};

/// One built-in with the types of one call.
#[derive(Clone)]
pub struct Overload {
    /// One for each argument. A pointer keeps the address space that it was given with.
    pub params: Params,
    pub result: ValueType,
    body: Body,
}

impl fmt::Debug for Overload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.result, list(&self.params))
    }
}

/// A family looks at the arguments only to word its signatures, never to decide whether a name is its own.
fn define(name: &str, args: &[ValueType]) -> Option<Definition> {
    let families = [
        work_item::define,
        common::define,
        integer::define,
        geometric::define,
        relational::define,
        math::define,
        convert::define,
        memory::define,
        atomic::define,
        collective::define,
        sub_group::define,
        printf::define,
        pipe::define,
        image::define,
    ];
    families.iter().find_map(|define| define(name, args))
}

pub fn is_builtin(name: &str) -> bool {
    define(name, &[]).is_some()
}

/// Chooses the overload for these arguments, or words the reason that there is none.
pub fn resolve(name: &str, args: &[ValueType]) -> Result<Overload, String> {
    let definition = define(name, args).ok_or_else(|| format!("'{name}' is not a built-in function"))?;
    let (params, result) = signature::choose(&definition.signatures, definition.scalars, args)
        .ok_or_else(|| format!("no matching function for call to '{name}' with arguments ({})", list(args)))?;
    Ok(Overload { params, result, body: definition.body })
}

fn list(types: &[ValueType]) -> String {
    types.iter().map(ValueType::to_string).collect::<Vec<_>>().join(", ")
}

/// Emits a call. Each argument, like the result, has one value for each component; a `bool` is a `Bool`.
/// The builder may be left in another block.
pub fn emit(builder: &mut Builder, overload: &Overload, args: &[Values]) -> Values {
    let held_as = |ty: ValueType| if let ValueType::Number(number) = ty { number } else { Number::ULONG };
    let typed = |(arg, &param): (&Values, _)| arg.iter().map(|&value| Expr::new(value, held_as(param))).collect();
    let args: Vec<Exprs> = args.iter().zip(&overload.params).map(typed).collect();
    let call = Call { args: &args, params: &overload.params };
    let result = held_as(overload.result);
    let declared =
        |part: Expr| if part.ty().is_bool() && result.width > 1 { part.mask(result) } else { part.to(result) };
    building(builder, || (overload.body)(&call).into_iter().map(|part| declared(part).value).collect())
}

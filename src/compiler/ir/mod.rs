//! The typed SSA form that both front ends make and every pass and code generator reads.

mod builder;
mod cfg;
mod copy;
mod edit;
pub mod evaluate;
mod fold;
mod function;
mod note;
mod op;
mod print;
mod types;
mod verify;

pub use builder::Builder;
pub use cfg::{Cfg, Loop};
pub use copy::{Copier, rewrite};
pub use edit::Substitution;
pub use function::*;
pub use note::{Alignment, Note, Position};
pub use op::*;
pub use types::*;
pub use verify::verify;

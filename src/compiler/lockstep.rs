//! Keeps in step the work-items of a kernel that shares local memory with no barrier.
//!
//! That is a race by the specification. But code written for GPUs, DBCSR's among it, leaves its barriers out
//! when the required group size is at most the sub-group size, and counts on the lanes moving together.

use super::ir::{Function, Op, SubGroup, Type};
use super::module::KernelInfo;
use super::optimize::Body;

/// Takes a kernel that has `local` variables.
pub fn keep_in_step(body: &mut Body, info: &KernelInfo, sub_group_size: u32) {
    let items = info.required_group_size.map_or(0, |sizes| sizes.into_iter().fold(1, usize::saturating_mul));
    if (2..=sub_group_size as usize).contains(&items) && !body.holds(|op| op == Op::Barrier) {
        // Code that holds a sub-group operation runs as one vector, under every generator.
        let barrier = body.function.new_value(Op::SubGroup(SubGroup::Barrier), Type::VOID, &[]);
        body.function[Function::ENTRY].insts.push(barrier);
    }
}

//! Calls into the `libm` crate, one lane at a time. They work in double precision whatever the type.

/// Applies a Rust function of one or two doubles to expressions, and gives the type of the first.
macro_rules! on_host {
    ($function:expr, $($arg:ident),+) => {{
        extern "C" fn call(a: u64, b: u64, _: u64, _: u64) -> u64 {
            let [$($arg,)+ ..] = [a, b].map(f64::from_bits);
            f64::to_bits($function($($arg),+))
        }
        $crate::compiler::builtins::math::host::in_doubles(call, &[$($arg),+])
    }};
}

/// The usual result, unless the condition sends this lane to a Rust function.
macro_rules! unless_rare {
    ($usual:expr, $condition:expr => $function:expr, $($arg:ident),+) => {
        $crate::compiler::builtins::expr::rarely($condition, [$usual], || [on_host!($function, $($arg),+)])[0]
    };
}

pub(super) use {on_host, unless_rare};

use crate::compiler::builtins::expr::{Expr, Exprs, call_host};
use crate::compiler::builtins::types::Number;
use crate::compiler::ir::HostFunction;

pub fn in_doubles(function: HostFunction, args: &[Expr]) -> Expr {
    let doubles: Exprs = args.iter().map(|arg| arg.to(Number::DOUBLE)).collect();
    call_host(function, true, &doubles).reinterpret(Number::DOUBLE).to(args[0].number)
}

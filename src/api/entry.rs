//! Turns a function that returns a `Result` into an entry point.
//!
//! OpenCL's signatures end in a few standard ways. The function's return type says which, and
//! [`entry_points!`] appends those parameters:
//!
//! | The function returns | Appended parameters | C returns |
//! |---|---|---|
//! | `()` | | the code |
//! | a [`Handle`] or a pointer | `errcode_ret` | that, or null |
//! | [`Bare`] | | the pointer, or null |
//! | [`Info`](super::info::Info) | `param_value_size`, `param_value`, `param_value_size_ret` | the code |
//! | [`Enqueue`](super::queue::Enqueue) | `num_events_in_wait_list`, `event_wait_list`, `event` | the code |
//! | [`Record`](super::command_buffer::Record) | the sync points' count and list, `sync_point`, `mutable_handle` | the code |

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::{CL_SUCCESS, cl_int, cl_uint};

use super::handle::{Handle, Kind};
use super::pointer::{In, Out};
use crate::runtime::{Context, Result, Shared, catch_panic, report};

/// What an entry point's function returns.
pub trait Reply: Sized {
    type Tail: Parameters;
    type Returned;

    fn deliver(self, tail: Self::Tail) -> Result<Self::Returned>;

    fn refuse(code: cl_int, tail: Self::Tail) -> Self::Returned;
}

pub type Tail<R> = <R as Reply>::Tail;

/// A tuple of appended parameters, padded to four with `()`, which takes no room in the ABI.
pub trait Parameters: Copy {
    type A;
    type B;
    type C;
    type D;

    fn gather(padded: (Self::A, Self::B, Self::C, Self::D)) -> Self;
}

macro_rules! parameters {
    ($(<$($used:ident),*> $a:ty, $b:ty, $c:ty, $d:ty;)*) => {$(
        impl<$($used: Copy),*> Parameters for ($($used,)*) {
            type A = $a;
            type B = $b;
            type C = $c;
            type D = $d;

            #[allow(non_snake_case, clippy::unused_unit)]
            fn gather(($($used,)* ..): ($a, $b, $c, $d)) -> Self {
                ($($used,)*)
            }
        }
    )*};
}

parameters! {
    <> (), (), (), ();
    <A> A, (), (), ();
    <A, B, C> A, B, C, ();
    <A, B, C, D> A, B, C, D;
}

impl Reply for () {
    type Tail = ();
    type Returned = cl_int;

    fn deliver(self, (): ()) -> Result<cl_int> {
        Ok(CL_SUCCESS)
    }

    fn refuse(code: cl_int, _: Self::Tail) -> cl_int {
        code
    }
}

/// A result that C gets as it is, with the code through `errcode_ret`.
pub trait Nullable {
    const NULL: Self;
}

impl Nullable for *mut c_void {
    const NULL: Self = null_mut();
}

impl<T: Kind> Nullable for Handle<T> {
    const NULL: Self = Handle::NULL;
}

impl<T: Nullable> Reply for T {
    type Tail = (Out<cl_int>,);
    type Returned = T;

    fn deliver(self, (errcode,): Self::Tail) -> Result<T> {
        errcode.set(CL_SUCCESS);
        Ok(self)
    }

    fn refuse(code: cl_int, (errcode,): Self::Tail) -> T {
        errcode.set(code);
        T::NULL
    }
}

/// A pointer that comes with no code.
pub struct Bare(pub *mut c_void);

impl Reply for Bare {
    type Tail = ();
    type Returned = *mut c_void;

    fn deliver(self, _: Self::Tail) -> Result<*mut c_void> {
        Ok(self.0)
    }

    fn refuse(_: cl_int, _: Self::Tail) -> *mut c_void {
        null_mut()
    }
}

/// An entry point's first argument, which says whose callback hears of an error.
pub trait Subject: Copy {
    fn context(self) -> Option<Shared<Context>> {
        None
    }
}

impl Subject for () {}
impl Subject for cl_uint {}
impl<T> Subject for In<T> {}

impl<T: Kind> Subject for Handle<T> {
    fn context(self) -> Option<Shared<Context>> {
        T::context(&*self.get().ok()?).cloned()
    }
}

#[inline]
pub fn call<R: Reply>(
    name: &str,
    subject: impl Subject,
    tail: Tail<R>,
    body: impl FnOnce() -> Result<R>,
) -> R::Returned {
    catch_panic(|| body()?.deliver(tail)).unwrap_or_else(|error| {
        report(subject.context().as_ref(), name, &error);
        R::refuse(error.code(), tail)
    })
}

/// Defines a file's entry points, and the `address_of` and `fill` through which `icd` finds them.
///
/// One marked `#[core("1.2")]` is exported with that symbol version, exported again with the prefix `PO`
/// that Julia's KernelAbstractions calls, and put in the dispatch table. One marked `#[extension]` is only
/// found by name.
macro_rules! entry_points {
    ($(
        #[$class:ident $(($version:literal))?]
        fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> Result<$reply:ty> $body:block
    )*) => {
        $($crate::api::entry::entry_point!($class $($version)?, $name($($arg: $type),*) -> $reply $body);)*

        pub(super) fn address_of(name: &str) -> Option<*mut std::ffi::c_void> {
            match name {
                $(stringify!($name) => Some($name as *mut _),)*
                _ => None,
            }
        }

        pub(super) fn fill(_table: &mut opencl_sys::cl_icd::cl_icd_dispatch) {
            $($crate::api::entry::entry_point!(slot $class, _table, $name);)*
        }
    };
}

macro_rules! entry_point {
    (core $version:literal, $name:ident($($arg:ident: $type:ty),*) -> $reply:ty $body:block) => {
        $crate::api::entry::entry_point!(function [#[unsafe(no_mangle)]] $name($($arg: $type),*) -> $reply, tail {
            $crate::api::entry::entry_point!(call $name($($arg),*) -> $reply, tail $body)
        });
        const _: () = {
            $crate::api::entry::entry_point!(
                function [#[unsafe(export_name = concat!("PO", stringify!($name)))]]
                alias($($arg: $type),*) -> $reply, tail {
                    $name($($arg,)* tail.0, tail.1, tail.2, tail.3)
                }
            );
        };
        #[cfg(symbol_versions)]
        std::arch::global_asm!(concat!(".symver ", stringify!($name), ", ", stringify!($name), "@@@OPENCL_", $version));
    };
    (extension, $name:ident($($arg:ident: $type:ty),*) -> $reply:ty $body:block) => {
        $crate::api::entry::entry_point!(function [] $name($($arg: $type),*) -> $reply, tail {
            $crate::api::entry::entry_point!(call $name($($arg),*) -> $reply, tail $body)
        });
    };
    (function [$(#$export:tt)?] $name:ident($($arg:ident: $type:ty),*) -> $reply:ty, $tail:ident $body:block) => {
        $(#$export)?
        #[inline(never)]
        #[allow(non_snake_case, improper_ctypes_definitions)]
        extern "C" fn $name(
            $($arg: $type,)*
            a: <$crate::api::entry::Tail<$reply> as $crate::api::entry::Parameters>::A,
            b: <$crate::api::entry::Tail<$reply> as $crate::api::entry::Parameters>::B,
            c: <$crate::api::entry::Tail<$reply> as $crate::api::entry::Parameters>::C,
            d: <$crate::api::entry::Tail<$reply> as $crate::api::entry::Parameters>::D,
        ) -> <$reply as $crate::api::entry::Reply>::Returned {
            let $tail = (a, b, c, d);
            $body
        }
    };
    (call $name:ident($($arg:ident),*) -> $reply:ty, $tail:ident $body:block) => {{
        let tail = $crate::api::entry::Parameters::gather($tail);
        $crate::api::entry::call(stringify!($name), ($($arg,)* (),).0, tail, || -> Result<$reply> { $body })
    }};
    (slot core, $table:ident, $name:ident) => {
        // SAFETY: the slot is a pointer to a function, and this is the function of the slot's name.
        unsafe { (&raw mut $table.$name).cast::<*const ()>().write($name as *const ()) }
    };
    (slot extension, $table:ident, $name:ident) => {};
}

pub(super) use {entry_point, entry_points};

//! An OpenCL error code, with its reason in words.

use std::fmt;

use opencl_sys::cl_int;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Boxed, so that a `Result` of the calls that succeed fits in registers.
#[derive(Clone, Debug)]
pub struct Error(Box<(cl_int, &'static str, String)>);

impl Error {
    #[cold]
    pub fn new(code: cl_int, name: &'static str, reason: fmt::Arguments) -> Error {
        Error(Box::new((code, name, reason.to_string())))
    }

    pub fn code(&self) -> cl_int {
        self.0.0
    }

    pub fn reason(&self) -> &str {
        &self.0.2
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (_, name, reason) = &*self.0;
        write!(f, "{name}: {reason}")
    }
}

/// Makes an [`Error`] from the name of a code and a format string.
macro_rules! error {
    ($code:ident, $($reason:tt)+) => {
        $crate::runtime::Error::new(opencl_sys::$code, stringify!($code), format_args!($($reason)+))
    };
}

/// Returns an [`Error`].
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::runtime::error!($($error)+))
    };
}

/// Returns an [`Error`] unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::runtime::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};

/// Runs `body`, and turns a panic into an error.
#[inline]
pub fn catch_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(error!(CL_OUT_OF_RESOURCES, "an internal error in CraneCL; please report it")))
}

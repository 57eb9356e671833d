//! A kernel that is ready to be launched.

use std::ops::Range;
use std::sync::Arc;

use super::NdRange;
use crate::compiler::module::KernelInfo;
use crate::compiler::target::Generator;
use crate::compiler::{Error, Program};

/// The most `local` memory that a group may use, in variables and arguments together.
pub const MAX_LOCAL_BYTES: usize = 1 << 20;

/// One argument of a launch. Its kind has been checked against the kernel's.
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    /// A value's bytes, an image's descriptor, or a sampler's bits as a `u64`.
    Value(&'a [u8]),
    /// A buffer, a pipe or any other address. `object` is all that the kernel may reach through it,
    /// where that is known: the buffer, or the allocation that it points into.
    Pointer { address: usize, object: Option<Range<usize>> },
    /// This many bytes of `local` memory.
    Local(usize),
}

pub struct Kernel {
    program: Arc<Program>,
    index: usize,
}

impl Kernel {
    pub(super) fn new(program: &Arc<Program>, index: usize, _generator: Generator) -> Result<Kernel, Error> {
        Ok(Kernel { program: program.clone(), index })
    }

    pub fn info(&self) -> &KernelInfo {
        &self.program.kernels()[self.index]
    }

    /// What its `local` variables take, without its arguments.
    pub fn local_bytes(&self) -> usize {
        0
    }

    pub fn private_bytes(&self) -> usize {
        0
    }

    /// The size of every sub-group but perhaps a group's last.
    pub fn sub_group_size(&self) -> usize {
        self.info().required_sub_group_size.unwrap_or(16) as usize
    }

    /// The local size that a launch gets if it names none. It divides the global size.
    pub fn suggest_local_size(&self, _global: [usize; 3], _threads: usize) -> [usize; 3] {
        [1; 3]
    }

    /// Copies the arguments, and picks or compiles the code. The range is valid and not empty.
    pub fn prepare(&self, _range: &NdRange, _args: &[Argument], _threads: usize) -> Result<Launch, Error> {
        Err(Error::Unsupported("launching kernels".into()))
    }
}

/// Work that is split into units, which may run in any order and on any threads.
pub struct Launch {}

impl Launch {
    pub fn units(&self) -> u64 {
        0
    }

    /// Roughly how long one thread would take, if that is known and the kernel cannot wait for the host.
    pub fn estimated_nanoseconds(&self) -> Option<u64> {
        None
    }

    /// Runs some of the units. It fails only if this thread's arena cannot be allocated.
    ///
    /// # Safety
    /// The memory behind the arguments is alive, and the floating-point mode is the default one.
    pub unsafe fn run(&self, _units: Range<u64>) -> std::io::Result<()> {
        Ok(())
    }
}

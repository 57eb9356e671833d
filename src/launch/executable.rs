//! A built program, whose kernels are compiled when they are first asked for.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Kernel;
use crate::compiler::target::Generator;
use crate::compiler::{Error, Program};

type Outcome = Result<Arc<Kernel>, Error>;

pub struct Executable {
    program: Arc<Program>,
    generator: Generator,
    is_checked: bool,
    kernels: Vec<Mutex<Option<Outcome>>>,
}

impl Executable {
    pub fn new(program: Program, generator: Generator) -> Executable {
        let kernels = program.kernels().iter().map(|_| Mutex::new(None)).collect();
        Executable { program: Arc::new(program), generator, is_checked: false, kernels }
    }

    /// One whose launches need [`Kernel::watch`]. They are scalar, so that a group's faults come in a fixed order.
    pub fn checked(program: Program) -> Executable {
        Executable { is_checked: true, ..Executable::new(program, Generator::Scalar) }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The kernel at this index of [`Program::kernels`]. It keeps the program's variables alive.
    pub fn kernel(&self, index: usize) -> Outcome {
        let mut known = self.kernels[index].lock();
        known.take_if(|outcome| matches!(outcome, Err(Error::NoMemory(_))));
        let compile = || Kernel::new(&self.program, index, self.generator, self.is_checked).map(Arc::new);
        known.get_or_insert_with(compile).clone()
    }
}

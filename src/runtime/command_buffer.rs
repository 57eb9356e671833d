//! Command buffers: commands recorded once and enqueued many times.
//!
//! They run one after another as the steps of a single command, which satisfies any sync points.

use std::sync::{Arc, Weak};

use opencl_sys::{cl_bitfield, cl_properties};
use parking_lot::Mutex;

use super::{Arg, Command, Kernel, Object, Queue, Resource, Result, Shared, ensure};
use crate::launch::NdRange;

/// What the application gave as properties, and what they come to.
#[derive(Default)]
pub struct Recording {
    pub properties: Vec<cl_properties>,
    /// A buffer's flags, or the fields of a dispatch that may be updated.
    pub flags: cl_bitfield,
    pub asserts: cl_bitfield,
}

pub struct CommandBuffer {
    pub queue: Shared<Queue>,
    pub recording: Recording,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    commands: Vec<Recorded>,
    is_finalized: bool,
}

pub enum Recorded {
    /// A copy, a fill or a barrier.
    Fixed(Box<Command>),
    Dispatch(Shared<Dispatch>),
}

/// A recorded launch.
pub struct Dispatch {
    pub buffer: Weak<Object<CommandBuffer>>,
    pub kernel: Shared<Kernel>,
    pub recording: Recording,
    setup: Mutex<Setup>,
}

struct Setup {
    /// A copy of the kernel object, with the dispatch's own arguments.
    kernel: Shared<Kernel>,
    range: NdRange,
    _arguments: Vec<Resource>,
}

impl Setup {
    fn new(kernel: Shared<Kernel>, range: NdRange) -> Setup {
        Setup { _arguments: kernel.memory_arguments(), kernel, range }
    }
}

/// A checked change to a dispatch.
pub struct Update {
    pub dispatch: Shared<Dispatch>,
    pub range: NdRange,
    pub args: Vec<(usize, Arg)>,
}

impl Dispatch {
    pub fn new(
        buffer: &Shared<CommandBuffer>,
        kernel: &Shared<Kernel>,
        range: NdRange,
        recording: Recording,
    ) -> Shared<Dispatch> {
        let setup = Mutex::new(Setup::new(kernel.duplicate(), range));
        Object::new(Dispatch { buffer: Arc::downgrade(buffer), kernel: kernel.clone(), recording, setup })
    }

    pub fn range(&self) -> NdRange {
        self.setup.lock().range
    }

    fn current(&self) -> (Shared<Kernel>, NdRange) {
        let setup = self.setup.lock();
        (setup.kernel.clone(), setup.range)
    }
}

impl Update {
    /// Commands that have been enqueued keep the arguments that they had.
    pub fn apply(self) {
        let (kernel, _) = self.dispatch.current();
        self.args.into_iter().for_each(|(index, arg)| kernel.set_arg(index, arg));
        let old = std::mem::replace(&mut *self.dispatch.setup.lock(), Setup::new(kernel, self.range));
        // Outside the lock, since it may destroy a buffer and so call the application.
        drop(old);
    }
}

impl CommandBuffer {
    pub fn new(queue: Shared<Queue>, recording: Recording) -> Shared<CommandBuffer> {
        Object::new(CommandBuffer { queue, recording, state: Mutex::default() })
    }

    /// Adds a command, and returns its sync point.
    pub fn record(&self, command: Recorded, sync_points: &[u32]) -> Result<u32> {
        let mut state = self.state.lock();
        ensure!(!state.is_finalized, CL_INVALID_OPERATION, "the command buffer has been finalized");
        let last = state.commands.len() as u32;
        let are_known = sync_points.iter().all(|point| (1..=last).contains(point));
        ensure!(are_known, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "a sync point is not from this command buffer");
        state.commands.push(command);
        Ok(last + 1)
    }

    pub fn finalize(&self) -> Result {
        let was_finalized = std::mem::replace(&mut self.state.lock().is_finalized, true);
        ensure!(!was_finalized, CL_INVALID_OPERATION, "the command buffer has been finalized");
        Ok(())
    }

    pub fn is_finalized(&self) -> bool {
        self.state.lock().is_finalized
    }

    /// Whether it is finalized, and every kernel has all its arguments.
    pub fn is_executable(&self) -> bool {
        let is_ready = |command: &Recorded| match command {
            Recorded::Fixed(_) => true,
            Recorded::Dispatch(dispatch) => dispatch.current().0.ensure_args_are_set().is_ok(),
        };
        let state = self.state.lock();
        state.is_finalized && state.commands.iter().all(is_ready)
    }

    pub fn command(&self) -> Result<Command> {
        ensure!(self.is_executable(), CL_INVALID_OPERATION, "the command buffer is not finalized, or lacks arguments");
        let step = |command: &Recorded| match command {
            Recorded::Fixed(command) => Ok(command.repeat_transfer()),
            Recorded::Dispatch(dispatch) => {
                let (kernel, range) = dispatch.current();
                kernel.command(&self.queue.device, range)
            }
        };
        Command::sequence(self.state.lock().commands.iter().map(step))
    }
}

//! Command queues. A queue only decides what each new command waits for, and commands start unprompted.

use std::collections::BTreeMap;

use opencl_sys::{
    CL_COMMAND_BARRIER, CL_COMMAND_MARKER, CL_COMMAND_WRITE_BUFFER, CL_COMPLETE,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, cl_command_queue_properties, cl_command_type,
    cl_queue_properties,
};
use parking_lot::Mutex;

use super::event::Events;
use super::wait::until_finished;
use super::{Command, Context, Device, Event, Object, Result, Shared, machine, wait};

/// Past this many unfinished commands, an application that enqueues without ever waiting is held back.
const BACKLOG: usize = 16 << 10;

pub struct Queue {
    pub context: Shared<Context>,
    pub device: Shared<Device>,
    pub flags: cl_command_queue_properties,
    pub properties: Vec<cl_queue_properties>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Unfinished commands, by their place in the queue.
    pending: BTreeMap<u64, Shared<Event>>,
    last_place: u64,
    /// The last command that waits for all before it.
    last_join: u64,
    /// The last command that all after it wait for.
    last_barrier: u64,
}

impl State {
    /// Commands that finish only once every command in the queue has.
    fn frontier(&self) -> impl Iterator<Item = &Shared<Event>> {
        self.pending.range(self.last_join..).map(|(_, event)| event)
    }
}

impl Queue {
    pub fn new(
        context: Shared<Context>,
        device: Shared<Device>,
        flags: cl_command_queue_properties,
        properties: Vec<cl_queue_properties>,
    ) -> Shared<Queue> {
        let queue = Object::new(Queue { context, device, flags, properties, state: Mutex::default() });
        queue.context.add_queue(&queue);
        queue
    }

    pub fn profiles(&self) -> bool {
        self.flags & CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// The time, if the queue profiles.
    pub(super) fn now(&self) -> u64 {
        if self.profiles() { machine::now() } else { 0 }
    }

    /// Adds a command. Its event is left out only if it is not wanted and the command has already run.
    pub fn enqueue(
        queue: &Shared<Queue>,
        command_type: cl_command_type,
        command: Command,
        mut prerequisites: Events,
        wants_event: bool,
    ) -> Result<Option<Shared<Event>>> {
        let in_order = queue.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let is_barrier = in_order || command_type == CL_COMMAND_BARRIER;
        let joins =
            in_order || (prerequisites.is_empty() && matches!(command_type, CL_COMMAND_MARKER | CL_COMMAND_BARRIER));

        let mut state = queue.state.lock();
        if !state.pending.is_empty() {
            if joins {
                prerequisites.extend(state.frontier().cloned());
            } else {
                prerequisites.extend(state.pending.get(&state.last_barrier).cloned());
            }
        }
        if command.is_tiny() && prerequisites.iter().all(|event| event.status() == CL_COMPLETE) {
            // The lock keeps other threads' commands behind this one.
            let start = queue.now();
            let outcome = command.run();
            drop(state);
            return outcome.map(|()| wants_event.then(|| Event::completed(queue, command_type, start)));
        }

        state.last_place += 1;
        let place = state.last_place;
        let event = Event::queued(queue, place, command_type, command);
        state.pending.insert(place, event.clone());
        if joins {
            state.last_join = place;
        }
        if is_barrier {
            state.last_barrier = place;
        }
        let is_behind = state.pending.len() > BACKLOG && !queue.context.may_be_gated();
        let oldest: Events = state.pending.values().take(if is_behind { BACKLOG / 2 } else { 0 }).cloned().collect();
        drop(state);
        Event::launch(&event, prerequisites);
        until_finished(&oldest);
        Ok(Some(event))
    }

    /// Removes a command while `finish` gives it its last status, so that no thread sees only one of the two.
    pub(super) fn retire<T>(&self, place: u64, finish: impl FnOnce() -> T) -> T {
        let mut state = self.state.lock();
        state.pending.remove(&place);
        finish()
    }

    /// Waits for every command enqueued so far.
    pub fn finish(&self) {
        let state = self.state.lock();
        if !state.pending.is_empty() {
            let frontier: Events = state.frontier().cloned().collect();
            drop(state);
            until_finished(&frontier);
        }
    }

    pub(super) fn frontier(&self) -> Vec<Shared<Event>> {
        self.state.lock().frontier().cloned().collect()
    }

    pub(super) fn pending(&self) -> Vec<Shared<Event>> {
        self.state.lock().pending.values().cloned().collect()
    }
}

impl Object<Context> {
    /// Runs a command that belongs to no queue, on the device's threads if it is large.
    pub fn run_now(self: &Shared<Context>, command: Command) -> Result {
        if command.is_tiny() {
            return command.run();
        }
        let queue = Queue::new(self.clone(), self.devices[0].clone(), 0, Vec::new());
        wait(Queue::enqueue(&queue, CL_COMMAND_WRITE_BUFFER, command, Events::new(), true)?.as_slice())
    }
}

//! A context: its devices, its memory, and where its errors are reported.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use opencl_sys::cl_context_properties;
use parking_lot::Mutex;

use super::allocator::Allocator;
use super::{Device, Event, Object, Pointers, Queue, Shared};
use crate::settings::{settings, warn};

pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub devices: Vec<Shared<Device>>,
    pub properties: Vec<cl_context_properties>,
    pub pointers: Pointers,
    pub(super) allocator: Arc<Allocator>,
    pub(super) unset_user_events: AtomicUsize,
    queues: Mutex<Vec<Weak<Object<Queue>>>>,
    notify: Option<Notify>,
}

impl Context {
    pub fn new(
        devices: Vec<Shared<Device>>,
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
    ) -> Shared<Context> {
        Object::new(Context {
            devices,
            properties,
            pointers: Pointers::default(),
            allocator: Arc::default(),
            unset_user_events: 0.into(),
            queues: Mutex::default(),
            notify,
        })
    }

    /// Whether a command may be waiting for something that only the application can do.
    pub(super) fn may_be_gated(&self) -> bool {
        self.unset_user_events.load(Ordering::Acquire) > 0
    }

    pub(super) fn add_queue(&self, queue: &Shared<Queue>) {
        let mut queues = self.queues.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
        }
        queues.push(Arc::downgrade(queue));
    }

    /// The events that `select` picks from each of the context's queues.
    pub(super) fn events(&self, select: impl Fn(&Queue) -> Vec<Shared<Event>>) -> Vec<Shared<Event>> {
        let queues: Vec<_> = self.queues.lock().iter().filter_map(Weak::upgrade).collect();
        queues.iter().flat_map(|queue| select(queue)).collect()
    }
}

/// Sends the reason for a failure of `what` to the log and to the context's callback.
#[cold]
pub fn report(context: Option<&Shared<Context>>, what: &str, error: &super::Error) {
    if settings().log {
        warn(format_args!("{what}: {error}"));
    }
    if let Some(notify) = context.and_then(|context| context.notify.as_ref()) {
        notify(&format!("{what}: {error}"));
    }
}

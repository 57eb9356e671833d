//! Waiting for events. The waiting thread runs the commands that it waits for, and no others: one that it
//! does not need might take long, or might itself be waiting for the application.

use std::sync::Arc;

use opencl_sys::CL_COMPLETE;
use parking_lot::{Condvar, Mutex};

use super::event::Events;
use super::{Device, Event, Result, Shared, ensure};

#[derive(Default)]
pub(super) struct Waiter {
    is_woken: Mutex<bool>,
    signal: Condvar,
}

impl Waiter {
    pub fn name(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub fn wake(&self) {
        *self.is_woken.lock() = true;
        self.signal.notify_one();
    }

    fn sleep(&self) {
        let mut is_woken = self.is_woken.lock();
        self.signal.wait_while(&mut is_woken, |is_woken| !*is_woken);
        *is_woken = false;
    }
}

/// Waits for the events, and fails if any of them did.
pub fn wait(events: &[Shared<Event>]) -> Result {
    until_finished(events);
    for status in events.iter().map(|event| event.status()) {
        ensure!(status == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event has status {status}");
    }
    Ok(())
}

pub(super) fn until_finished(events: &[Shared<Event>]) {
    let mut unvisited: Events = events.iter().filter(|event| !event.is_finished()).cloned().collect();
    if unvisited.is_empty() {
        return;
    }
    let waiter = Arc::new(Waiter::default());
    while let Some(event) = unvisited.pop() {
        // An event that has a helper has one for its prerequisites too.
        if !event.is_finished() && event.helper.set(waiter.clone()).is_ok() {
            unvisited.extend(event.state.lock().prerequisites.iter().cloned());
        }
    }
    for event in events {
        let mut is_listed = false;
        while !event.is_finished() {
            Device::root().pool.help(waiter.name(), || event.is_finished());
            let mut state = event.state.lock();
            if event.is_finished() {
                break;
            }
            if !std::mem::replace(&mut is_listed, true) {
                state.waiters.push(waiter.clone());
            }
            drop(state);
            waiter.sleep();
        }
    }
}

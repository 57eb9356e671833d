//! The thread that runs event callbacks, one at a time and in order.
//!
//! On the application's thread a callback could deadlock on a lock that the application holds, or recurse
//! without end. On a worker it would hold up kernels.

use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::{error, report};
use crate::launch::pool::{Job, Pool};
use crate::launch::pool_threads::allowed_processors;

type Call = Box<dyn FnOnce() + Send>;

struct Posted(Mutex<Option<Call>>);

impl Job for Posted {
    fn run(&self, _: Range<u64>) {
        self.0.lock().take().into_iter().for_each(|call| call());
    }

    fn finish(&self) {}
}

pub(super) fn post(call: Call) {
    static THREAD: LazyLock<Pool> = LazyLock::new(|| Pool::new(1, allowed_processors(), false));
    if let Err(problem) = THREAD.submit(Posted(Mutex::new(Some(call))), 1, 1) {
        report(None, "an event callback", &error!(CL_OUT_OF_RESOURCES, "cannot start a thread: {problem}"));
    }
}

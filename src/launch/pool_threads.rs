//! Starts a pool's threads so that they do not disturb the host process.

use std::mem::{size_of, zeroed};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// Native kernels and callbacks run here, and expect the stack of an ordinary C thread.
const STACK_SIZE: usize = 8 << 20;

pub(super) fn start(count: usize, processors: Arc<[usize]>) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new()
        .num_threads(count)
        .stack_size(STACK_SIZE)
        .thread_name(|index| format!("cranecl-{index}"))
        .start_handler(move |_| {
            block_signals();
            keep_to(&processors);
        })
        .build()
}

/// A number that changes in the child of each `fork`.
pub(super) fn forks() -> usize {
    static FORKS: AtomicUsize = AtomicUsize::new(0);
    static WATCH: Once = Once::new();
    extern "C" fn count() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler only touches an atomic, and the library is never unloaded.
    WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
    FORKS.load(Ordering::Relaxed)
}

/// The processors in the calling thread's affinity mask. Empty if the system does not say.
pub fn allowed_processors() -> Arc<[usize]> {
    // SAFETY: a set of all zeros is valid, and the calls stay within its size.
    unsafe {
        let mut set = zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&processor| libc::CPU_ISSET(processor, &set)).collect()
    }
}

/// A new thread has its creator's mask, and OpenMP may have bound the creator to one core.
fn keep_to(processors: &[usize]) {
    // SAFETY: a set of all zeros is valid, and the numbers come from such a set. An empty one is refused.
    unsafe {
        let mut set = zeroed();
        processors.iter().for_each(|&processor| libc::CPU_SET(processor, &mut set));
        libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &set);
    }
}

/// Signals sent to the process belong on the application's threads. Faults and profilers still get through.
fn block_signals() {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};
    // SAFETY: the set is initialised before use, and only this thread's mask changes.
    unsafe {
        let mut set = zeroed();
        libc::sigfillset(&mut set);
        for signal in [SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

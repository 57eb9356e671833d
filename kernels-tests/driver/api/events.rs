//! Commands run in the order that the specification promises, whoever enqueues and waits.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};

use proptest::collection::vec;
use proptest::prelude::{Strategy, any, proptest};
use proptest::sample::Index;

use super::*;
use crate::harness::isolated;

/// Enqueues a host function, which must outlive the command.
fn call(device: &Device, function: &(dyn Fn() + Sync), after: &[cl_event]) -> Event {
    extern "C" fn run(args: *mut c_void) {
        unsafe { (*args.cast::<&dyn Fn()>())() }
    }
    let (args, size, count) = (void(&function), size_of::<&dyn Fn()>(), after.len() as u32);
    Event::of(|event| unsafe {
        clEnqueueNativeKernel(device.queue, Some(run), args, size, 0, null(), null(), count, list(after), event)
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Runs on the pool, and checks that all before it have finished.
    Call,
    /// Small enough to run on the thread that enqueues it.
    Fill,
    Marker,
    Barrier,
    User {
        fails: bool,
    },
}

#[derive(Clone, Debug)]
struct Node {
    kind: Kind,
    /// Odd queues are out of order.
    queue: usize,
    after: Vec<Index>,
}

fn nodes() -> impl Strategy<Value = Vec<Node>> {
    let kind = |roll| match roll {
        0..16 => Kind::Call,
        16..24 => Kind::Fill,
        24..28 => Kind::Marker,
        28..31 => Kind::Barrier,
        _ => Kind::User { fails: roll == 35 },
    };
    let node = (0..36, 0..4usize, vec(any::<Index>(), 0..3));
    vec(node.prop_map(move |(roll, queue, after)| Node { kind: kind(roll), queue, after }), 1..80)
}

fn named_by(node: &Node, index: usize) -> Vec<usize> {
    let takes_list = index > 0 && !matches!(node.kind, Kind::User { .. });
    node.after.iter().filter(|_| takes_list).map(|earlier| earlier.index(index)).collect()
}

/// The commands that the specification puts directly before a node.
fn predecessors(nodes: &[Node], index: usize) -> Vec<usize> {
    let (node, is_command) = (&nodes[index], |node: &Node| !matches!(node.kind, Kind::User { .. }));
    let mut before = named_by(node, index);
    let joins = node.queue % 2 == 0 || (before.is_empty() && matches!(node.kind, Kind::Marker | Kind::Barrier));
    let same_queue =
        (0..index).filter(|&other| is_command(node) && is_command(&nodes[other]) && nodes[other].queue == node.queue);
    before.extend(same_queue.filter(|&other| joins || nodes[other].kind == Kind::Barrier));
    before
}

/// Every user event is set after all is enqueued, so whether a command fails does not depend on timing.
fn run_graph(queues: &[Device], nodes: &[Node]) {
    let (mut ancestors, mut fails) = (Vec::<u128>::new(), Vec::<bool>::new());
    for (index, node) in nodes.iter().enumerate() {
        let before = predecessors(nodes, index);
        ancestors.push(before.iter().fold(0, |set, &other| set | ancestors[other] | 1 << other));
        fails.push(node.kind == Kind::User { fails: true } || before.iter().any(|&other| fails[other]));
    }
    let done: Vec<_> = nodes.iter().map(|_| AtomicU32::new(0)).collect();
    let is_done =
        |index: usize| matches!(nodes[index].kind, Kind::Marker | Kind::Barrier) || done[index].load(SeqCst) == 1;
    let ran_early = AtomicBool::new(false);
    let body = |index: usize| {
        let (ancestors, done, ran_early) = (ancestors[index], &done, &ran_early);
        move || {
            ran_early.fetch_or((0..index).any(|other| ancestors >> other & 1 == 1 && !is_done(other)), SeqCst);
            std::thread::yield_now();
            done[index].fetch_add(1, SeqCst);
        }
    };
    let bodies: Vec<_> = (0..nodes.len()).map(body).collect();

    let mut events = Vec::<Event>::new();
    for (index, node) in nodes.iter().enumerate() {
        let after: Vec<_> = named_by(node, index).into_iter().map(|other| events[other].0).collect();
        let (device, count, waits) = (&queues[node.queue], after.len() as u32, list(&after));
        events.push(match node.kind {
            Kind::Call => call(device, &bodies[index], &after),
            Kind::Fill => Event::of(|event| unsafe {
                clEnqueueSVMMemFill(device.queue, void(&done[index]), void(&1u32), 4, 4, count, waits, event)
            }),
            Kind::Marker => {
                Event::of(|event| unsafe { clEnqueueMarkerWithWaitList(device.queue, count, waits, event) })
            }
            Kind::Barrier => {
                Event::of(|event| unsafe { clEnqueueBarrierWithWaitList(device.queue, count, waits, event) })
            }
            Kind::User { .. } => Event::user(device),
        });
    }
    for (index, event) in events.iter().enumerate() {
        let is_gated = (0..index)
            .any(|other| ancestors[index] >> other & 1 == 1 && matches!(nodes[other].kind, Kind::User { .. }));
        assert!(!is_gated || event.status() > CL_RUNNING, "node {index} did not wait for a user event");
    }
    std::thread::scope(|scope| {
        for (event, &fails) in events.iter().zip(&fails).rev().step_by(17) {
            scope.spawn(move || assert_eq!(event.wait() != CL_SUCCESS, fails));
        }
        for (index, node) in nodes.iter().enumerate().rev() {
            if let Kind::User { fails } = node.kind {
                done[index].store((!fails).into(), SeqCst);
                events[index].set(if fails { -99 } else { CL_COMPLETE });
            }
        }
        queues.iter().for_each(|device| check(unsafe { clFinish(device.queue) }));
    });
    assert!(!ran_early.load(SeqCst), "a command ran before one that it depends on");
    for (index, event) in events.iter().enumerate() {
        assert_eq!(event.status().signum(), -i32::from(fails[index]), "the status of node {index}");
        let has_effect = matches!(nodes[index].kind, Kind::Call | Kind::Fill);
        assert!(!has_effect || done[index].load(SeqCst) == u32::from(!fails[index]), "how often node {index} ran");
    }
}

#[test]
fn random_graphs_keep_their_order() {
    for threads in ["1", "2", "7"] {
        isolated(&[("CRANECL_THREADS", threads)], || {
            let device = Device::open();
            let queues = [0, 1, 0, 1].map(|flags| with_queue(&device, flags));
            proptest!(seeded(150), |(nodes in nodes())| run_graph(&queues, &nodes));
        });
    }
}

#[test]
fn commands_start_with_no_flush_or_wait() {
    let (device, ran) = (Device::open(), AtomicBool::new(false));
    let body = || ran.store(true, SeqCst);
    let event = call(&device, &body, &[]);
    eventually(|| event.status() == CL_COMPLETE);
    assert!(ran.load(SeqCst));
}

/// Each of three calls ends only once all three are running, and a fourth must never run beside them.
#[test]
fn exactly_the_allowed_threads_run() {
    isolated(&[("CRANECL_THREADS", "3")], || {
        let device = with_queue(&Device::open(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        for host_waits in [true, false] {
            let (running, most) = (AtomicU32::new(0), AtomicU32::new(0));
            let body = || {
                most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                eventually(|| most.load(SeqCst) >= 3);
                std::thread::sleep(Duration::from_millis(10));
                running.fetch_sub(1, SeqCst);
            };
            let events: Vec<_> = (0..12).map(|_| call(&device, &body, &[])).collect();
            if host_waits {
                check(unsafe { clFinish(device.queue) });
            }
            eventually(|| events.iter().all(|event| event.status() == CL_COMPLETE));
            assert_eq!(most.load(SeqCst), 3);
        }
    });
}

#[test]
fn a_waiting_thread_runs_only_what_it_waits_for() {
    isolated(&[("CRANECL_THREADS", "2")], || {
        let first = Device::open();
        let second = with_queue(&first, 0);
        for _ in 0..50 {
            let returned = AtomicBool::new(false);
            let (needs_host, nothing) = (|| eventually(|| returned.load(SeqCst)), || {});
            let other = call(&first, &needs_host, &[]);
            check(call(&second, &nothing, &[]).wait());
            returned.store(true, SeqCst);
            check(other.wait());
        }
    });
}

#[test]
fn callbacks_hear_each_status_or_the_failure() {
    extern "C" fn note(_: cl_event, status: cl_int, heard: *mut c_void) {
        unsafe { &*heard.cast::<AtomicI32>() }.store(status, SeqCst);
    }
    let device = Device::open();
    for outcome in [CL_COMPLETE, -5] {
        let gate = Event::user(&device);
        let marker = Event::of(|event| unsafe { clEnqueueMarkerWithWaitList(device.queue, 1, &gate.0, event) });
        let heard = [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED].map(|status| (status, AtomicI32::new(99)));
        for (status, heard) in &heard {
            check(unsafe { clSetEventCallback(marker.0, *status, Some(note), void(heard)) });
        }
        drop(marker);
        assert!(heard.iter().all(|(_, heard)| heard.load(SeqCst) == 99));
        gate.set(outcome);
        for (status, heard) in &heard {
            eventually(|| heard.load(SeqCst) != 99);
            let expected = if outcome < 0 { CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST } else { *status };
            assert_eq!(heard.load(SeqCst), expected);
        }
    }
}

#[test]
fn profiling_times_bracket_the_work_on_the_host_timer() {
    let device = with_queue(&Device::open(), CL_QUEUE_PROFILING_ENABLE);
    let id = device.id as usize;
    let now = || {
        let mut time = 0;
        check(unsafe { clGetHostTimer(id as cl_device_id, &mut time) });
        time
    };
    let during = std::sync::OnceLock::new();
    let body = || _ = during.set(now());
    let (before, gate) = (now(), Event::user(&device));
    let event = call(&device, &body, &[gate.0]);
    let query = |name, size, to, needed| unsafe { clGetEventProfilingInfo(event.0, name, size, to, needed) };
    assert_eq!(query(CL_PROFILING_COMMAND_END, 0, null_mut(), null_mut()), CL_PROFILING_INFO_NOT_AVAILABLE);
    let opened = now();
    gate.set(CL_COMPLETE);
    check(event.wait());
    let [queued, submit, start, end] = [0, 1, 2, 3]
        .map(|step| info::<u64>(|size, to, needed| query(CL_PROFILING_COMMAND_QUEUED + step, size, to, needed))[0]);
    assert!([before, queued, opened, submit, start, *during.get().unwrap(), end, now()].is_sorted());
}

#[test]
fn sub_devices_keep_to_their_own_processors() {
    let root = Device::open();
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return;
    }
    let (mut parts, counts) = ([null_mut(); 2], [CL_DEVICE_PARTITION_BY_COUNTS as isize, 1, 1, 0, 0]);
    check(unsafe { clCreateSubDevices(root.id, counts.as_ptr(), 2, parts.as_mut_ptr(), null_mut()) });
    let masks = parts.map(|id| {
        let context = create(|status| unsafe { clCreateContext(null(), 1, &id, None, null_mut(), status) });
        let queue = create(|status| unsafe { clCreateCommandQueue(context, id, 0, status) });
        check(unsafe { clReleaseDevice(id) });
        let status = std::sync::OnceLock::new();
        let body = || _ = status.set(std::fs::read_to_string("/proc/thread-self/status").unwrap());
        check(call(&Device { id, context, queue, ..root }, &body, &[]).wait());
        let mask = status.get().unwrap().lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
        mask.split(',').next().unwrap().split('-').next().unwrap().trim().parse::<u32>().unwrap()
    });
    assert!(masks[0] < masks[1]);
}

/// The first command cannot end until the application has stopped making headway.
#[test]
fn a_long_backlog_holds_the_application_back_unless_it_has_a_user_event_to_set() {
    const COMMANDS: u32 = 20_000;
    let device = Device::open();
    let enqueue_all = |count: &AtomicU32| {
        for _ in 0..COMMANDS {
            check(unsafe { clEnqueueBarrierWithWaitList(device.queue, 0, null(), null_mut()) });
            count.fetch_add(1, SeqCst);
        }
    };
    let (count, at_end) = (AtomicU32::new(0), AtomicU32::new(0));
    let body = || {
        eventually(|| count.load(SeqCst) > 16_000);
        std::thread::sleep(Duration::from_millis(200));
        at_end.store(count.load(SeqCst), SeqCst);
    };
    let first = call(&device, &body, &[]);
    enqueue_all(&count);
    check(first.wait());
    assert!(at_end.load(SeqCst) <= 16_384);

    let gate = Event::user(&device);
    check(unsafe { clEnqueueBarrierWithWaitList(device.queue, 1, &gate.0, null_mut()) });
    enqueue_all(&count);
    gate.set(CL_COMPLETE);
    check(unsafe { clFinish(device.queue) });
}

//! The runtime over long runs, and under many host threads. `LOAD=100` makes the runs 100 times as long.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use fastrand::Rng;

use super::*;
use crate::harness::producers::Producer;
use crate::harness::{Kernel, Range, isolated};

fn scaled(count: usize) -> usize {
    count * std::env::var("LOAD").map_or(1, |factor| factor.parse().expect("LOAD is a number"))
}

/// Each work-item takes a tick of a clock that the host shares, and widens its command's span.
const STAMP: &str = "kernel void k(volatile global uint *clock, volatile global uint *span) {
    uint now = atomic_inc(clock);
    atomic_min(span, now);
    atomic_max(span + 1, now);
    atomic_inc(span + 2);
}";

/// The first and last tick of a command, and how many work-items ran.
type Span = [AtomicU32; 3];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Launch(usize),
    Marker,
    Barrier,
    User,
    /// The host's `clWaitForEvents`, or its `clFinish` if there is no list.
    Wait,
}

/// One call that a host thread made.
struct Call {
    kind: Kind,
    /// Odd queues are out of order.
    queue: usize,
    /// The calls whose events it named.
    list: Vec<usize>,
    /// The ticks before and after the call.
    during: [u32; 2],
    span: usize,
    event: Option<Event>,
}

struct Race<'a> {
    queues: &'a [Device; 4],
    clock: AtomicU32,
    spans: Vec<Span>,
    calls: Mutex<Vec<Call>>,
}

impl Race<'_> {
    fn tick(&self) -> u32 {
        self.clock.fetch_add(1, SeqCst)
    }

    fn stamp(&self, span: usize) {
        let now = self.tick();
        self.spans[span][..2].iter().for_each(|end| end.store(now, SeqCst));
    }

    /// One thread's calls. It sets its own user events before it waits, so no wait is for ever.
    fn play(&self, kernel: &Kernel, spans: std::ops::Range<usize>, mut rng: Rng) {
        let mut unset = Vec::<(cl_event, usize)>::new();
        let set = |(event, span)| {
            self.stamp(span);
            check(unsafe { clSetUserEventStatus(event, CL_COMPLETE) });
        };
        for span in spans {
            let kind = match rng.u32(..20) {
                0..12 => Kind::Launch([1, 1, 64, 1000][rng.usize(..4)]),
                12 | 13 => Kind::Marker,
                14 | 15 => Kind::Barrier,
                16 => Kind::User,
                _ => Kind::Wait,
            };
            if kind == Kind::Wait || rng.u32(..4) == 0 {
                unset.drain(..).for_each(set);
            }
            let (queue, wanted) = (rng.usize(..4), if kind == Kind::User { 0 } else { rng.usize(..3) });
            let (named, events): (Vec<usize>, Vec<cl_event>) = {
                let calls = self.calls.lock().unwrap();
                let recent = (0..wanted).filter_map(|_| calls.len().checked_sub(rng.usize(1..12)));
                recent.filter_map(|index| Some((index, calls[index].event.as_ref()?.0))).unzip()
            };
            let before = self.tick();
            let event = self.make(kind, &self.queues[queue], &events, kernel, span);
            unset.extend(event.iter().filter(|_| kind == Kind::User).map(|event| (event.0, span)));
            let during = [before, self.tick()];
            self.calls.lock().unwrap().push(Call { kind, queue, list: named, during, span, event });
        }
        unset.into_iter().for_each(set);
    }

    fn make(&self, kind: Kind, device: &Device, after: &[cl_event], kernel: &Kernel, span: usize) -> Option<Event> {
        let (queue, count, waits) = (device.queue, after.len() as u32, list(after));
        Some(match kind {
            Kind::Launch(items) => Event::of(|event| unsafe {
                check(clSetKernelArgSVMPointer(kernel.0, 0, void(&self.clock)));
                check(clSetKernelArgSVMPointer(kernel.0, 1, void(&self.spans[span])));
                clEnqueueNDRangeKernel(queue, kernel.0, 1, null(), &items, null(), count, waits, event)
            }),
            Kind::Marker => Event::of(|event| unsafe { clEnqueueMarkerWithWaitList(queue, count, waits, event) }),
            Kind::Barrier => Event::of(|event| unsafe { clEnqueueBarrierWithWaitList(queue, count, waits, event) }),
            Kind::User => Event::user(device),
            Kind::Wait => {
                check(unsafe { if count == 0 { clFinish(queue) } else { clWaitForEvents(count, waits) } });
                self.stamp(span);
                return None;
            }
        })
    }

    /// Calls that overlap on the host have no order, but an in-order queue still runs them one at a time.
    fn judge(&self) {
        let calls = self.calls.lock().unwrap();
        let span = |call: &Call| self.spans[call.span].each_ref().map(|word| word.load(SeqCst));
        let is_command = |call: &Call| !matches!(call.kind, Kind::User | Kind::Wait);
        // For each call, the last tick of it and of all that it must follow.
        let mut ends = Vec::<u32>::new();
        for (index, call) in calls.iter().enumerate() {
            let is_in_order = call.queue % 2 == 0;
            let is_in_queue = is_command(call) || (call.kind == Kind::Wait && call.list.is_empty());
            let joins = is_in_order || (call.list.is_empty() && !matches!(call.kind, Kind::Launch(_)));
            let mut before = call.list.clone();
            let [start, end, items] = span(call);
            for (other, earlier) in calls[..index].iter().enumerate() {
                if !is_in_queue || !is_command(earlier) || earlier.queue != call.queue {
                    continue;
                }
                if earlier.during[1] < call.during[0] && (joins || earlier.kind == Kind::Barrier) {
                    before.push(other);
                }
                let [its_start, its_end, _] = span(earlier);
                assert!(!is_in_order || !is_command(call) || its_end < start || end < its_start, "an overlap");
            }
            let allowed = before.iter().map(|&other| ends[other]).max().unwrap_or(0);
            assert!(allowed < start, "call {index} ran at {start}, before {allowed}");
            assert_eq!(items as usize, if let Kind::Launch(items) = call.kind { items } else { 0 });
            ends.push(allowed.max(end));
        }
    }
}

#[test]
fn host_threads_that_share_queues_keep_their_order() {
    const HOST_THREADS: usize = 4;
    const CALLS: usize = 100;
    for threads in ["1", "2", "64"] {
        isolated(&[("CRANECL_THREADS", threads)], || {
            let device = Device::open();
            let (queues, program) = ([0, 1, 0, 1].map(|flags| with_queue(&device, flags)), device.build(STAMP, ""));
            for round in 0..scaled(10) {
                let spans = (0..HOST_THREADS * CALLS).map(|_| [u32::MAX, 0, 0].map(AtomicU32::new)).collect();
                let race = Race { queues: &queues, clock: 1.into(), spans, calls: Mutex::default() };
                std::thread::scope(|scope| {
                    for thread in 0..HOST_THREADS {
                        let (race, kernel, first) = (&race, program.kernel("k"), thread * CALLS);
                        let rng = Rng::with_seed((round * HOST_THREADS + thread) as u64);
                        scope.spawn(move || race.play(&kernel, first..first + CALLS, rng));
                    }
                });
                queues.iter().for_each(|device| check(unsafe { clFinish(device.queue) }));
                race.judge();
            }
        });
    }
}

/// The bytes in use on the heap, and those mapped with no file: executable, and writable too.
fn memory_in_use() -> [usize; 3] {
    let heap = unsafe { libc::mallinfo2() };
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mapped = |wanted: &str| {
        let size = |line: &str| {
            let [range, permissions, _, _, "0"] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
            let [start, end] =
                <[_; 2]>::from(range.split_once('-')?).map(|text| usize::from_str_radix(text, 16).unwrap());
            assert!(!permissions.contains("wx"), "pages are writable and executable: {line}");
            (permissions == wanted).then_some(end - start)
        };
        maps.lines().filter_map(size).sum()
    };
    [heap.uordblks + heap.hblkhd, mapped("r-xp"), mapped("rw-p")]
}

/// Runs a tenth as many rounds first, so that what is made once has been made.
fn assert_flat(rounds: usize, round: impl Fn(usize)) {
    // A thread may yet start, or a kernel try a tuning. Each allowance is well below a small leak in each round.
    const ALLOWED: [usize; 3] = [256 << 10, 64 << 10, 16 << 20];
    (0..rounds / 10).for_each(&round);
    let before = memory_in_use();
    (0..rounds).for_each(round);
    let after = memory_in_use();
    println!("heap, code and mapped bytes went from {before:?} to {after:?}");
    assert!((0..3).all(|kind| after[kind] <= before[kind] + ALLOWED[kind]));
}

const COUNT: &str = "kernel void k(global uint *p, int n) {
    local int steps[1];
    steps[0] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) == n) p[n] += steps[0];
}";

#[test]
fn memory_is_flat_over_launches() {
    static CALLBACKS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: cl_event, _: cl_int, _: *mut c_void) {
        CALLBACKS.fetch_add(1, SeqCst);
    }
    let printed = isolated(&[], || {
        let device = with_queue(&Device::open(), CL_QUEUE_PROFILING_ENABLE);
        let kernel = device.build(COUNT, "").kernel("k");
        assert_flat(scaled(100), |round| {
            let (gate, buffer) = (Event::user(&device), device.buffer(&[0u32; 100]));
            let called = CALLBACKS.load(SeqCst);
            for n in 0..100i32 {
                kernel.buffer(0, &buffer).value(1, &n);
                // The first half run at once, and the rest wait.
                let (items, waits) = (100 + round % 7 * n as usize, &[gate.0][..usize::from(n == 50)]);
                let event = Event::of(|event| unsafe {
                    let (queue, count) = (device.queue, waits.len() as u32);
                    clEnqueueNDRangeKernel(queue, kernel.0, 1, null(), &items, null(), count, list(waits), event)
                });
                check(unsafe { clSetEventCallback(event.0, CL_COMPLETE, Some(count), null_mut()) });
            }
            gate.set(CL_COMPLETE);
            assert_eq!(device.read::<u32>(&buffer), [1; 100]);
            eventually(|| CALLBACKS.load(SeqCst) == called + 100);
        });
    });
    print!("{}", printed.unwrap_or_default());
}

#[test]
fn memory_is_flat_over_builds() {
    let printed = isolated(&[], || {
        let il = Producer::Translator("-O2").compile(COUNT, "");
        assert_flat(scaled(100), |round| {
            let device = Device::open();
            let source = format!("constant int table_{round}[] = {{1, 2}};\n{COUNT}");
            assert!(device.try_build(device.source(source.replace("steps[1]", "steps")), "").is_err());
            let program = match round % 3 {
                0 => device.build(source, ""),
                1 => device.build_il(&il),
                _ => device.try_build(device.try_binary(&device.build(source, "").binary()).unwrap(), "").unwrap(),
            };
            let (kernel, buffer) = (program.kernel("k"), device.buffer(&[0u32; 2]));
            device.launch(kernel.buffer(0, &buffer).value(1, &1), &Range::new(&[64], &[16]));
            assert_eq!(device.read::<u32>(&buffer), [0, 1]);
            assert_ne!(memory_in_use()[1], 0, "the kernel's code was not found");
        });
    });
    print!("{}", printed.unwrap_or_default());
}

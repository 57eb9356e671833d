//! What DBCSR does: a program for each block shape, many threads on one queue, and polling with no flush.

use std::ptr::{null, null_mut};

use cl_sys::*;

use crate::harness::{Device, Program, Range, check, for_each_generator, info};

const BY_EXCHANGE: &str = "add_by_exchange(A,B)";
const BY_FETCH_ADD: &str =
    "atomic_fetch_add_explicit((global_atomic*)(A),B,memory_order_relaxed,memory_scope_work_group)";
const BLOCKS: usize = 6;
const THREADS: usize = 3;
const JOBS_PER_THREAD: usize = 20;

fn build(device: &Device, [m, n, k, group]: [usize; 4], accumulate: &str) -> Program {
    let source =
        ["typedef global volatile atomic_double global_atomic;\n", include_str!("../../clients/dbcsr_style.cl")];
    let options = format!(
        "-cl-std=CL3.0 -cl-fast-relaxed-math -cl-denorms-are-zero -DM={m} -DN={n} -DK={k} -DGROUP={group} \
        -DNAME=product_{m}x{n}x{k} -D ACCUMULATE(A,B)={accumulate}  "
    );
    device.build(source.concat(), &options)
}

fn poll_until_done(device: &Device) {
    let mut marker = null_mut();
    // SAFETY: the queue is live, and so is the marker until it is released.
    unsafe {
        check(clEnqueueMarkerWithWaitList(device.queue, 0, null(), &mut marker));
        let status = |size, to, needed| clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, size, to, needed);
        while info::<cl_int>(status) != [CL_COMPLETE] {
            std::thread::yield_now();
        }
        check(clReleaseEvent(marker));
    }
}

fn multiply_stacks(device: &Device, shape @ [m, n, k, group]: [usize; 4], accumulate: &str) {
    // A, B and C lie in one allocation. Their entries are small whole numbers, so every sum is exact.
    let [a, b, c, end] = [0, m * k, m * k + k * n, m * k + k * n + m * n].map(|start| start * BLOCKS);
    let initial: Vec<f64> = (0..end).map(|at| (at * at % 11) as f64 - 5.0).collect();
    let job = |job: usize| [job % BLOCKS * m * k, job / 2 % BLOCKS * k * n, job / 7 % BLOCKS * m * n];
    let jobs: Vec<[usize; 3]> = (0..THREADS * JOBS_PER_THREAD).map(job).collect();
    let mut expected = initial.clone();
    for (&[from_a, from_b, to], at) in jobs.iter().flat_map(|job| (0..m * n).map(move |at| (job, at))) {
        let term = |inner| initial[a + from_a + inner * m + at % m] * initial[b + from_b + at / m * k + inner];
        expected[c + to + at] += (0..k).map(term).sum::<f64>();
    }

    let (program, bytes) = (build(device, shape, accumulate), size_of_val(&initial[..]));
    let mut computed = vec![0.0; end];
    // SAFETY: the pointers lie in one SVM allocation of `bytes`, which is freed after all commands have ended.
    unsafe {
        let memory = clSVMAlloc(device.context, CL_MEM_READ_WRITE, bytes, 0) as usize;
        let copy = |to, from| check(clEnqueueSVMMemcpy(device.queue, CL_FALSE, to, from, bytes, 0, null(), null_mut()));
        let inside = |start: usize| (memory + start * size_of::<f64>()) as *mut _;
        copy(inside(0), initial.as_ptr().cast());
        let turn = program.kernel("turn");
        check(clSetKernelArgSVMPointer(turn.0, 0, inside(b)));
        check(device.try_enqueue(&turn, &Range::new(&[BLOCKS * k], &[k])));
        let enqueue = |jobs: &[[usize; 3]]| {
            let product = program.kernel(&format!("product_{m}x{n}x{k}"));
            let jobs = device.buffer(&Vec::from_iter(jobs.as_flattened().iter().map(|&offset| offset as i32)));
            (0..)
                .zip([c, a, b])
                .for_each(|(index, start)| check(clSetKernelArgSVMPointer(product.0, index, inside(start))));
            check(device.try_enqueue(product.buffer(3, &jobs), &Range::new(&[JOBS_PER_THREAD * group], &[group])));
        };
        std::thread::scope(|scope| jobs.chunks(JOBS_PER_THREAD).for_each(|jobs| _ = scope.spawn(|| enqueue(jobs))));
        copy(computed.as_mut_ptr().cast(), inside(0));
        poll_until_done(device);
        clSVMFree(device.context, inside(0));
    }
    assert_eq!(computed[c..], expected[c..], "{shape:?} with {accumulate}");
}

#[test]
fn stacks_of_small_products_add_up() {
    for_each_generator(|| {
        let device = Device::open();
        for shape in [[4, 4, 4, 4], [23, 23, 23, 23], [13, 5, 7, 24]] {
            [BY_EXCHANGE, BY_FETCH_ADD].into_iter().for_each(|accumulate| multiply_stacks(&device, shape, accumulate));
        }
    });
}

#[test]
fn buffers_have_steady_addresses_that_do_not_overlap() {
    let device = Device::open();
    let kernel = build(&device, [1; 4], BY_EXCHANGE).kernel("address");
    let buffers = [1, 100_000, 3, 512].map(|words| (device.buffer(&vec![0u64; words]), words as u64 * 8));
    let find = || {
        buffers.each_ref().map(|(buffer, bytes)| {
            device.launch(kernel.buffer(0, buffer), &Range::new(&[1], &[]));
            (device.read::<u64>(buffer)[0], *bytes)
        })
    };
    let mut places = find();
    assert_eq!(places, find());
    places.sort_unstable();
    assert!(places[0].0 != 0 && places.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0), "{places:?}");
}

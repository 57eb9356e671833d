//! Buffers: transfers agree with a byte-by-byte model, and memory is neither leaked nor shared by accident.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use proptest::prelude::proptest;

use super::*;
use crate::harness::{Buffer, Range, isolated, try_create};

fn ramp(size: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(size / 251 + 1);
    bytes.truncate(size);
    bytes
}

fn empty(device: &Device, size: usize) -> Buffer {
    Buffer(create(|status| unsafe { clCreateBuffer(device.context, 0, size, null_mut(), status) }))
}

fn fill(device: &Device, buffer: &Buffer, pattern: &[u8], offset: usize, size: usize) {
    let (queue, length) = (device.queue, pattern.len());
    check(unsafe { clEnqueueFillBuffer(queue, buffer.0, void(pattern), length, offset, size, 0, null(), null_mut()) });
}

#[test]
fn rectangles_are_copied_or_refused_exactly_when_they_overlap() {
    const PITCHES: [usize; 2] = [12, 12 * 7];
    let device = Device::open();
    let original = ramp(PITCHES[1] * 8);
    let origin = || [0..14usize, 0..8, 0..3];
    proptest!(seeded(1500), |(from in origin(), to in origin(), region in [1..13usize, 1..8, 1..4])| {
        let offsets = |[x, y, z]: [usize; 3]| -> Vec<usize> {
            let rows = (0..region[2]).flat_map(|k| (0..region[1]).map(move |j| (y + j) * PITCHES[0] + (z + k) * PITCHES[1]));
            rows.flat_map(|row| row + x..row + x + region[0]).collect()
        };
        let (sources, targets) = (offsets(from), offsets(to));
        let buffer = device.buffer(&original);
        let [row, slice] = PITCHES;
        let status = unsafe {
            let (from, to, region) = (from.as_ptr(), to.as_ptr(), region.as_ptr());
            clEnqueueCopyBufferRect(device.queue, buffer.0, buffer.0, from, to, region, row, slice, row, slice, 0, null(), null_mut())
        };
        let mut expected = original.clone();
        if sources.iter().any(|source| targets.binary_search(source).is_ok()) {
            assert_eq!(status, CL_MEM_COPY_OVERLAP);
        } else {
            check(status);
            sources.iter().zip(&targets).for_each(|(&source, &target)| expected[target] = original[source]);
        }
        assert_eq!(device.read::<u8>(&buffer), expected);
    });
}

#[test]
fn fills_write_their_range_and_nothing_else() {
    let device = Device::open();
    let original = ramp(400_000);
    proptest!(seeded(200), |(size_log in 0..8u32, first in 0..300usize, count_log in 0..19u32, extra in 0..200usize)| {
        let pattern: Vec<u8> = (0..1 << size_log).map(|byte| 255 - byte as u8).collect();
        let (offset, count) = (first << size_log, (1 << count_log >> size_log) + extra);
        let buffer = device.buffer(&original);
        fill(&device, &buffer, &pattern, offset, count << size_log);
        let mut expected = original.clone();
        expected[offset..][..count << size_log].copy_from_slice(&pattern.repeat(count));
        assert!(device.read::<u8>(&buffer) == expected);
    });
}

/// Past the size of the cache, stores stream, which needs aligned addresses.
#[test]
fn transfers_larger_than_the_cache_keep_odd_ends() {
    let device = Device::open();
    let query =
        |size, to, needed| unsafe { clGetDeviceInfo(device.id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, size, to, needed) };
    let size = info::<usize>(query)[0] / 2 + (1 << 20);
    let original = ramp(size);
    let (source, target) = (device.buffer(&original), empty(&device, size));
    fill(&device, &target, &[9], 0, size);
    check(unsafe { clEnqueueCopyBuffer(device.queue, source.0, target.0, 5, 3, size - 10, 0, null(), null_mut()) });
    assert!(device.read::<u8>(&target) == [&[9; 3], &original[5..size - 5], &[9; 7]].concat());
    fill(&device, &source, &[1, 2, 3, 4], 4, size - 12);
    assert!(
        device.read::<u8>(&source)
            == [&original[..4], &[1, 2, 3, 4].repeat(size / 4 - 3), &original[size - 8..]].concat()
    );
}

#[test]
fn old_contents_never_reach_another_context() {
    let (first, second) = (Device::open(), Device::open());
    for size in [64, 5000, 200_000, 3 << 20] {
        drop(first.buffer(&vec![0xABu8; size]));
        assert!(second.read::<u8>(&empty(&second, size)) == vec![0; size]);
    }
}

#[test]
fn maps_of_host_memory_are_that_memory() {
    let (device, host) = (Device::open(), ramp(1000));
    let buffer = Buffer(create(|status| unsafe {
        clCreateBuffer(device.context, CL_MEM_USE_HOST_PTR, 1000, void(&*host), status)
    }));
    let count = || {
        info::<u32>(|size, to, needed| unsafe { clGetMemObjectInfo(buffer.0, CL_MEM_MAP_COUNT, size, to, needed) })[0]
    };
    let mapped = create(|status| unsafe {
        clEnqueueMapBuffer(device.queue, buffer.0, CL_TRUE, CL_MAP_READ, 10, 20, 0, null(), null_mut(), status)
    });
    assert_eq!((mapped, count()), (void(&host[10]), 1));
    let unmap = || unsafe { clEnqueueUnmapMemObject(device.queue, buffer.0, mapped, 0, null(), null_mut()) };
    assert_eq!((unmap(), unmap(), count()), (CL_SUCCESS, CL_INVALID_VALUE, 0));
}

#[test]
fn a_kernel_argument_does_not_keep_a_released_buffer() {
    extern "C" fn count(_: cl_mem, destroyed: *mut c_void) {
        unsafe { &*destroyed.cast::<AtomicU32>() }.fetch_add(1, SeqCst);
    }
    let (device, destroyed) = (Device::open(), AtomicU32::new(0));
    let kernel = device.build("kernel void k(global int *p) { p[get_global_id(0)] = 1; }", "").kernel("k");
    let (buffer, range) = (empty(&device, 4 << 20), Range::new(&[1 << 20], &[]));
    check(unsafe { clSetMemObjectDestructorCallback(buffer.0, Some(count), void(&destroyed)) });
    device.launch(kernel.buffer(0, &buffer), &range);
    drop(buffer);
    assert_eq!(destroyed.load(SeqCst), 1);
    assert_eq!(device.try_enqueue(&kernel, &range), CL_INVALID_MEM_OBJECT);
}

#[test]
fn a_refused_allocation_is_an_error_and_no_more() {
    isolated(&[], || {
        let device = Device::open();
        let pages: u64 =
            std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse().unwrap();
        let limit = pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64 + (256 << 20);
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) }, 0);
        let refused = try_create(|status| unsafe { clCreateBuffer(device.context, 0, 400 << 20, null_mut(), status) });
        assert_eq!(refused, Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        // Only if the blocks kept for reuse are given back is there room for each next one.
        [40, 230, 100, 230].into_iter().for_each(|mebibytes| drop(empty(&device, mebibytes << 20)));
    });
}

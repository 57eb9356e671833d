//! Kernels that take addresses: SVM, Intel's unified shared memory, and buffers' device addresses.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use super::*;
use crate::harness::{Buffer, Range};

const DOUBLE: &str = "kernel void k(global int *p) { p[get_global_id(0)] *= 2; }";

type Allocate = extern "C" fn(cl_context, cl_device_id, *const u64, usize, u32, *mut cl_int) -> *mut i32;
type Free = extern "C" fn(cl_context, *mut i32) -> cl_int;
type SetPointer = extern "C" fn(cl_kernel, u32, *mut i32) -> cl_int;

fn shared(device: &Device, values: &[i32]) -> *mut i32 {
    let allocate: Allocate = extension(device, "clSharedMemAllocINTEL");
    let pointer = create(|status| allocate(device.context, device.id, null(), size_of_val(values), 4096, status));
    assert_eq!(pointer as usize % 4096, 0);
    unsafe { pointer.copy_from(values.as_ptr(), values.len()) };
    pointer
}

#[test]
fn kernels_take_interior_and_plain_pointers() {
    let device = Device::open();
    let kernel = device.build(DOUBLE, "").kernel("k");
    let (svm, mut plain) = (unsafe { clSVMAlloc(device.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 16, 0) }, [0; 4]);
    for pointer in [svm.cast(), plain.as_mut_ptr(), shared(&device, &[0; 4])] {
        unsafe { pointer.cast::<[i32; 4]>().write([1, 2, 3, 4]) };
        check(unsafe { clSetKernelArgSVMPointer(kernel.0, 0, pointer.add(1).cast()) });
        device.launch(&kernel, &Range::new(&[2], &[]));
        assert_eq!(unsafe { pointer.cast::<[i32; 4]>().read() }, [1, 4, 6, 4]);
    }
}

/// However small, a kernel that waits for the host must not run on the host's thread.
#[test]
fn a_kernel_can_wait_for_the_host() {
    let (device, flag) = (Device::open(), AtomicU32::new(0));
    let source = "kernel void k(global atomic_int *p) { atomic_store(p, 1); while (atomic_load(p) != 2); }";
    let kernel = device.build(source, "-cl-std=CL3.0").kernel("k");
    check(unsafe { clSetKernelArgSVMPointer(kernel.0, 0, void(&flag)) });
    for _ in 0..20 {
        check(device.try_enqueue(&kernel, &Range::new(&[1], &[])));
        eventually(|| flag.load(SeqCst) == 1);
        flag.store(2, SeqCst);
        check(unsafe { clFinish(device.queue) });
    }
}

#[test]
fn allocation_queries_take_any_address() {
    type Query = extern "C" fn(cl_context, *const i32, u32, usize, *mut c_void, *mut usize) -> cl_int;
    let device = Device::open();
    let (query, free): (Query, Free) =
        (extension(&device, "clGetMemAllocInfoINTEL"), extension(&device, "clMemFreeINTEL"));
    let base_and_size = |pointer: *mut i32| {
        [0x419B, 0x419C]
            .map(|name| info::<usize>(|size, to, needed| query(device.context, pointer, name, size, to, needed))[0])
    };
    let pointer = shared(&device, &[0; 10]);
    assert_eq!(base_and_size(pointer.wrapping_add(9)), [pointer as usize, 40]);
    assert_eq!(base_and_size(pointer.wrapping_add(10)), [0, 0]);
    assert_eq!(free(device.context, pointer.wrapping_add(1)), CL_INVALID_VALUE);
    check(free(device.context, pointer));
    assert_eq!(base_and_size(pointer), [0, 0]);
}

/// The kernel reaches the freed block through a struct, and the block is too large to be kept for reuse.
#[test]
fn memory_outlives_the_commands_enqueued_before_it_was_freed() {
    let device = Device::open();
    let source = "kernel void k(global int *out, ulong address) { *out = *(global int *)address; }";
    let (kernel, out) = (device.build(source, "").kernel("k"), device.buffer(&[0]));
    let (pointer, gate) = (unsafe { clSVMAlloc(device.context, 0, 300 << 20, 0) }, Event::user(&device));
    unsafe { pointer.cast::<i32>().write(77) };
    check(unsafe { clEnqueueBarrierWithWaitList(device.queue, 1, &gate.0, null_mut()) });
    check(device.try_enqueue(kernel.buffer(0, &out).value(1, &pointer), &Range::new(&[1], &[])));
    unsafe { clSVMFree(device.context, pointer) };
    gate.set(CL_COMPLETE);
    assert_eq!(device.read::<i32>(&out), [77]);
}

#[test]
fn a_blocking_free_waits_for_the_commands_that_use_the_memory() {
    let (device, mut copy) = (Device::open(), [0; 2]);
    let (free, gate): (Free, _) = (extension(&device, "clMemBlockingFreeINTEL"), Event::user(&device));
    let (used, unused) = (shared(&device, &[5, 6]), shared(&device, &[0]));
    let to = copy.as_mut_ptr().cast();
    check(unsafe { clEnqueueSVMMemcpy(device.queue, CL_FALSE, to, used.cast(), 8, 1, &gate.0, null_mut()) });
    check(free(device.context, unused));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(20));
            gate.set(CL_COMPLETE);
        });
        check(free(device.context, used));
        assert_eq!(copy, [5, 6]);
    });
}

#[test]
fn a_buffer_has_a_device_address_if_it_asked_for_one() {
    type Create = extern "C" fn(cl_context, *const u64, u64, usize, *mut c_void, *mut cl_int) -> cl_mem;
    let device = Device::open();
    let query = |buffer: &Buffer, size, to, needed| unsafe { clGetMemObjectInfo(buffer.0, 0x5001, size, to, needed) };
    assert_eq!(query(&device.buffer(&[0]), 0, null_mut(), null_mut()), CL_INVALID_OPERATION);

    let make: Create = extension(&device, "clCreateBufferWithProperties");
    let (properties, values) = ([0x5000, 1, 0], void(&[1, 2]));
    let buffer =
        Buffer(create(|status| make(device.context, properties.as_ptr(), CL_MEM_COPY_HOST_PTR, 8, values, status)));
    let address = info::<usize>(|size, to, needed| query(&buffer, size, to, needed))[0];
    let (kernel, set): (_, SetPointer) =
        (device.build(DOUBLE, "").kernel("k"), extension(&device, "clSetKernelArgDevicePointerEXT"));
    check(set(kernel.0, 0, (address + 4) as _));
    device.launch(&kernel, &Range::new(&[1], &[]));
    assert_eq!(device.read::<i32>(&buffer), [1, 4]);
}

/// The driver may reuse a launch whose arguments and range are as before.
#[test]
fn repeated_launches_see_every_change() {
    let device = Device::open();
    let kernel =
        device.build("kernel void k(global int *p, int step) { p[get_global_id(0)] += step; }", "").kernel("k");
    let buffers = [device.buffer(&[0; 2]), device.buffer(&[0; 2])];
    for (buffer, step, items) in [(0, 1, 1), (0, 1, 1), (0, 10, 1), (1, 10, 1), (1, 10, 2), (1, 10, 2)] {
        device.launch(kernel.buffer(0, &buffers[buffer]).value(1, &step), &Range::new(&[items], &[]));
    }
    assert_eq!(buffers.map(|buffer| device.read::<i32>(&buffer)), [[12, 0], [30, 20]]);
}

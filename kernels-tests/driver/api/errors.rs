//! Bad arguments get the specification's code and a reason, and change nothing.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use super::*;
use crate::harness::{Buffer, Range, try_create};

#[track_caller]
fn refusal<T>(call: impl FnOnce(*mut cl_int) -> *mut T) -> cl_int {
    let mut status = CL_SUCCESS;
    assert!(call(&mut status).is_null());
    status
}

#[test]
fn handles_of_the_wrong_type_are_refused() {
    let device = Device::open();
    let (buffer, wrong) = (device.buffer(&[0u8]), device.context);
    unsafe {
        assert_eq!(clRetainContext(device.queue), CL_INVALID_CONTEXT);
        assert_eq!(clReleaseCommandQueue(wrong), CL_INVALID_COMMAND_QUEUE);
        assert_eq!(clReleaseMemObject(wrong), CL_INVALID_MEM_OBJECT);
        assert_eq!(clRetainProgram(wrong), CL_INVALID_PROGRAM);
        assert_eq!(clRetainKernel(wrong), CL_INVALID_KERNEL);
        assert_eq!(clRetainEvent(wrong), CL_INVALID_EVENT);
        assert_eq!(clRetainSampler(wrong), CL_INVALID_SAMPLER);
        assert_eq!(clRetainDevice(wrong), CL_INVALID_DEVICE);
        assert_eq!(clEnqueueMarkerWithWaitList(device.queue, 1, &buffer.0, null_mut()), CL_INVALID_EVENT_WAIT_LIST);
        assert_eq!(clEnqueueMarkerWithWaitList(device.queue, 1, null(), null_mut()), CL_INVALID_EVENT_WAIT_LIST);
    }
}

#[test]
fn objects_of_another_context_are_refused() {
    let (device, other) = (Device::open(), Device::open());
    let (buffer, event) = (other.buffer(&[0u8]), Event::user(&other));
    unsafe {
        assert_eq!(
            clEnqueueFillBuffer(device.queue, buffer.0, void(&0u8), 1, 0, 1, 0, null(), null_mut()),
            CL_INVALID_CONTEXT
        );
        assert_eq!(clEnqueueBarrierWithWaitList(device.queue, 1, &event.0, null_mut()), CL_INVALID_CONTEXT);
    }
}

#[test]
fn bad_buffers_are_refused() {
    let device = Device::open();
    let make =
        |flags, size, host| refusal(|status| unsafe { clCreateBuffer(device.context, flags, size, host, status) });
    assert_eq!(make(0, 0, null_mut()), CL_INVALID_BUFFER_SIZE);
    assert_eq!(make(0, usize::MAX, null_mut()), CL_INVALID_BUFFER_SIZE);
    assert_eq!(make(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, null_mut()), CL_INVALID_VALUE);
    assert_eq!(make(CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, void(&0)), CL_INVALID_VALUE);
    assert_eq!(make(CL_MEM_COPY_HOST_PTR, 4, null_mut()), CL_INVALID_HOST_PTR);
    assert_eq!(make(0, 4, void(&0)), CL_INVALID_HOST_PTR);

    let flags = CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
    let parent = Buffer(create(|status| unsafe { clCreateBuffer(device.context, flags, 1024, null_mut(), status) }));
    let part = |flags, region: [usize; 2]| {
        let make =
            |status| unsafe { clCreateSubBuffer(parent.0, flags, CL_BUFFER_CREATE_TYPE_REGION, void(&region), status) };
        try_create(make).map(Buffer)
    };
    assert_eq!(part(0, [1, 4]).err(), Some(CL_MISALIGNED_SUB_BUFFER_OFFSET));
    assert_eq!(part(0, [1024, 4]).err(), Some(CL_INVALID_VALUE));
    assert_eq!(part(0, [0, 0]).err(), Some(CL_INVALID_BUFFER_SIZE));
    assert_eq!(part(CL_MEM_READ_WRITE, [0, 4]).err(), Some(CL_INVALID_VALUE));
    assert_eq!(part(CL_MEM_HOST_READ_ONLY, [0, 4]).err(), Some(CL_INVALID_VALUE));
    let (child, mut value) = (part(0, [128, 4]).unwrap(), 0u32);
    let read = unsafe {
        clEnqueueReadBuffer(device.queue, child.0, CL_TRUE, 0, 4, (&raw mut value).cast(), 0, null(), null_mut())
    };
    assert_eq!(read, CL_INVALID_OPERATION);
}

#[test]
fn bad_arguments_and_ranges_leave_the_kernel_usable() {
    let device = Device::open();
    let source = "kernel void k(global int *p, int value, local int *l) { p[get_global_id(0)] = value; }";
    let (kernel, buffer) = (device.build(source, "").kernel("k"), device.buffer(&[0; 6]));
    let launch = |global: &[usize], local: &[usize]| device.try_enqueue(&kernel, &Range::new(global, local));
    kernel.buffer(0, &buffer).value(1, &7);
    assert_eq!(launch(&[6], &[]), CL_INVALID_KERNEL_ARGS);
    kernel.local(2, usize::MAX);
    assert_eq!(launch(&[6], &[]), CL_OUT_OF_RESOURCES);
    kernel.local(2, 4);

    let set = |index, size, value| unsafe { clSetKernelArg(kernel.0, index, size, value) };
    assert_eq!(set(3, 4, void(&1)), CL_INVALID_ARG_INDEX);
    assert_eq!(set(1, 8, void(&1u64)), CL_INVALID_ARG_SIZE);
    assert_eq!(set(1, 4, null_mut()), CL_INVALID_ARG_VALUE);
    assert_eq!(set(0, 4, void(&buffer.0)), CL_INVALID_ARG_SIZE);
    assert_eq!(set(0, 8, void(&device.queue)), CL_INVALID_MEM_OBJECT);
    assert_eq!(set(0, 8, void(&42u64)), CL_INVALID_MEM_OBJECT);
    assert_eq!(set(2, 4, void(&1)), CL_INVALID_ARG_VALUE);

    assert_eq!(launch(&[1; 4], &[]), CL_INVALID_WORK_DIMENSION);
    assert_eq!(launch(&[6], &[4]), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(launch(&[6], &[0]), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(launch(&[128, 128], &[128, 128]), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(launch(&[1 << 14], &[1 << 14]), CL_INVALID_WORK_ITEM_SIZE);
    assert_eq!(launch(&[1 << 40, 1 << 40], &[]), CL_INVALID_GLOBAL_WORK_SIZE);
    let wraps = Range { offset: vec![usize::MAX], ..Range::new(&[6], &[]) };
    assert_eq!(device.try_enqueue(&kernel, &wraps), CL_INVALID_GLOBAL_OFFSET);
    assert_eq!(device.read::<i32>(&buffer), [0; 6]);
    check(launch(&[6], &[3]));
    assert_eq!(device.read::<i32>(&buffer), [7; 6]);
}

#[test]
fn a_short_answer_is_not_written() {
    let (device, mut name) = (Device::open(), [7u8; 4]);
    let status =
        unsafe { clGetPlatformInfo(device.platform, CL_PLATFORM_NAME, 4, name.as_mut_ptr().cast(), null_mut()) };
    assert_eq!((status, name), (CL_INVALID_VALUE, [7; 4]));
}

#[test]
fn the_context_hears_the_reason() {
    extern "C" fn hear(text: *const c_char, _: *const c_void, _: usize, heard: *mut c_void) {
        unsafe { *(*heard.cast::<Mutex<String>>()).lock().unwrap() = CStr::from_ptr(text).to_str().unwrap().into() };
    }
    let (id, heard) = (Device::open().id, Mutex::new(String::new()));
    let context = create(|status| unsafe { clCreateContext(null(), 1, &id, Some(hear), void(&heard), status) });
    refusal(|status| unsafe { clCreateBuffer(context, 0, 0, null_mut(), status) });
    check(unsafe { clReleaseContext(context) });
    assert_eq!(*heard.lock().unwrap(), "clCreateBuffer: CL_INVALID_BUFFER_SIZE: the size is zero");
}

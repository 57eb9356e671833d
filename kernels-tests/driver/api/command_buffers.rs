//! Command buffers replay what was recorded, with the changes made since.

use super::*;

type Commands = *mut c_void;
type Launch = extern "C" fn(
    Commands,
    usize,
    usize,
    cl_kernel,
    u32,
    usize,
    &usize,
    usize,
    u32,
    *const u32,
    *mut u32,
    *mut usize,
) -> cl_int;
type Copy =
    extern "C" fn(Commands, usize, usize, cl_mem, cl_mem, usize, usize, usize, u32, &u32, usize, usize) -> cl_int;

#[repr(C)]
struct Config {
    command: usize,
    /// Of arguments, SVM arguments, execution settings and dimensions.
    counts: [u32; 4],
    /// The lists of those three, then the offset, the global size and the local size.
    lists: [usize; 6],
}

#[test]
fn recorded_commands_replay_and_take_updates() {
    let device = Device::open();
    let make: extern "C" fn(u32, &cl_command_queue, &[u64; 3], *mut cl_int) -> Commands =
        extension(&device, "clCreateCommandBufferKHR");
    let [finalize, release]: [extern "C" fn(Commands) -> cl_int; 2] =
        ["clFinalizeCommandBufferKHR", "clReleaseCommandBufferKHR"].map(|name| extension(&device, name));
    let enqueue: extern "C" fn(u32, usize, Commands, u32, *const cl_event, usize) -> cl_int =
        extension(&device, "clEnqueueCommandBufferKHR");
    let update: extern "C" fn(Commands, u32, &u32, &&Config) -> cl_int =
        extension(&device, "clUpdateMutableCommandsKHR");
    let (launch, copy): (Launch, Copy) =
        (extension(&device, "clCommandNDRangeKernelKHR"), extension(&device, "clCommandCopyBufferKHR"));

    let kernel = device
        .build("kernel void k(global int *p, int digit) { p += get_global_id(0); *p = *p * 10 + digit; }", "")
        .kernel("k");
    let (sums, result) = (device.buffer(&[0; 3]), device.buffer(&[0; 3]));
    let commands = create(|status| make(1, &device.queue, &[0x1293, 0b11, 0], status));
    let (mut point, mut command) = (0, 0);
    kernel.buffer(0, &sums).value(1, &1);
    check(launch(commands, 0, 0, kernel.0, 1, 0, &2, 0, 0, null(), null_mut(), null_mut()));
    kernel.value(1, &2);
    check(launch(commands, 0, 0, kernel.0, 1, 0, &2, 0, 0, null(), &mut point, &mut command));
    assert_eq!(
        copy(commands, 0, 0, sums.0, result.0, 0, 0, 12, 1, &(point + 1), 0, 0),
        opencl_sys::CL_INVALID_SYNC_POINT_WAIT_LIST_KHR
    );
    check(copy(commands, 0, 0, sums.0, result.0, 0, 0, 12, 1, &point, 0, 0));
    assert_eq!(enqueue(0, 0, commands, 0, null(), 0), CL_INVALID_OPERATION);
    check(finalize(commands));
    drop(sums);
    kernel.value(1, &9);

    let gate = Event::user(&device);
    check(enqueue(0, 0, commands, 1, &gate.0, 0));
    let arg = [1, 4, void(&3) as usize];
    let config =
        Config { command, counts: [1, 0, 0, 0], lists: [void(&arg) as usize, 0, 0, 0, void(&3usize) as usize, 0] };
    check(update(commands, 1, &0, &&config));
    check(enqueue(0, 0, commands, 0, null(), 0));
    check(release(commands));
    gate.set(CL_COMPLETE);
    assert_eq!(device.read::<i32>(&result), [1213, 1213, 3]);
}

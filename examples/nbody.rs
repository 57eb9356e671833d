//! Computes the gravity among 16,384 bodies with an OpenCL kernel, checks it, and prints its speed.
//!
//! The driver is linked in, so this needs no ICD loader or OpenCL package: `cargo run --release --example nbody`.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::time::Instant;

use cranecl as _;
use opencl_sys::{CL_DEVICE_TYPE_CPU, CL_MEM_COPY_HOST_PTR, CL_SUCCESS, CL_TRUE, cl_int};

const SOURCE: &str = include_str!("nbody.cl");
const BODIES: usize = 16_384;
const SOFTENING: f32 = 0.01;

type Float4 = [f32; 4];
/// Any OpenCL object.
type Handle = *mut c_void;
/// A property list, a callback, a wait list or the like, for which this program passes null.
type Unused = *const c_void;

// Bindings such as `cl-sys` would link the system's loader.
#[rustfmt::skip]
unsafe extern "C" {
    fn clGetPlatformIDs(room: u32, platforms: *mut Handle, _: Unused) -> cl_int;
    fn clGetDeviceIDs(platform: Handle, kind: u64, room: u32, devices: *mut Handle, _: Unused) -> cl_int;
    fn clCreateContext(_: Unused, count: u32, devices: &Handle, _: Unused, _: Unused, status: *mut cl_int) -> Handle;
    fn clCreateCommandQueueWithProperties(context: Handle, device: Handle, _: Unused, status: *mut cl_int) -> Handle;
    fn clCreateBuffer(context: Handle, flags: u64, size: usize, from: *const c_void, status: *mut cl_int) -> Handle;
    fn clCreateProgramWithSource(context: Handle, count: u32, texts: &*const u8, lengths: &usize,
        status: *mut cl_int) -> Handle;
    fn clBuildProgram(program: Handle, count: u32, devices: &Handle, _: Unused, _: Unused, _: Unused) -> cl_int;
    fn clCreateKernel(program: Handle, name: *const c_char, status: *mut cl_int) -> Handle;
    fn clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const c_void) -> cl_int;
    fn clEnqueueNDRangeKernel(queue: Handle, kernel: Handle, dimensions: u32, _: Unused, global: &usize, _: Unused,
        waits: u32, _: Unused, _: Unused) -> cl_int;
    fn clEnqueueReadBuffer(queue: Handle, buffer: Handle, blocks: u32, offset: usize, size: usize, to: *mut c_void,
        waits: u32, _: Unused, _: Unused) -> cl_int;
    fn clFinish(queue: Handle) -> cl_int;
    fn clReleaseMemObject(buffer: Handle) -> cl_int;
    fn clReleaseKernel(kernel: Handle) -> cl_int;
    fn clReleaseProgram(program: Handle) -> cl_int;
    fn clReleaseCommandQueue(queue: Handle) -> cl_int;
    fn clReleaseContext(context: Handle) -> cl_int;
}

#[track_caller]
fn check(status: cl_int) {
    assert_eq!(status, CL_SUCCESS, "an OpenCL call failed; CRANECL_LOG=1 prints why");
}

#[track_caller]
fn create<T>(call: impl FnOnce(*mut cl_int) -> T) -> T {
    let mut status = CL_SUCCESS;
    let object = call(&mut status);
    check(status);
    object
}

/// A disc with two spiral arms.
fn galaxy() -> Vec<Float4> {
    let body = |index: usize| {
        let radius = (index as f32 / BODIES as f32).sqrt();
        let angle = 6.0 * radius + std::f32::consts::PI * (index % 2) as f32 + 0.4 * (index as f32).sin();
        [radius * angle.cos(), radius * angle.sin(), 0.05 * (1.7 * index as f32).cos(), 1.0 / BODIES as f32]
    };
    (0..BODIES).map(body).collect()
}

/// The same sum in double precision.
fn exact_acceleration(here: &Float4, bodies: &[Float4]) -> [f64; 3] {
    bodies.iter().fold([0.0; 3], |sum, other| {
        let to = [0, 1, 2].map(|axis| f64::from(other[axis] - here[axis]));
        let squared = to.iter().map(|part| part * part).sum::<f64>() + f64::from(SOFTENING);
        [0, 1, 2].map(|axis| sum[axis] + to[axis] * f64::from(other[3]) / (squared * squared.sqrt()))
    })
}

/// Gives the accelerations, the seconds from source to first result, and the seconds of the best launch.
fn accelerations(bodies: &[Float4]) -> (Vec<Float4>, f64, f64) {
    let (mut out, bytes) = (vec![[0.0; 4]; bodies.len()], size_of_val(bodies));
    let (mut platform, mut device) = (null_mut(), null_mut());
    // SAFETY: each call gets live handles and memory of the size that it is told, and the read blocks.
    unsafe {
        check(clGetPlatformIDs(1, &mut platform, null()));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &mut device, null()));
        let context = create(|status| clCreateContext(null(), 1, &device, null(), null(), status));
        let queue = create(|status| clCreateCommandQueueWithProperties(context, device, null(), status));
        let buffers = [&out, bodies].map(|contents| {
            create(|status| clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, contents.as_ptr().cast(), status))
        });

        let start = Instant::now();
        let program = create(|status| clCreateProgramWithSource(context, 1, &SOURCE.as_ptr(), &SOURCE.len(), status));
        check(clBuildProgram(program, 1, &device, null(), null(), null()));
        let kernel = create(|status| clCreateKernel(program, c"accelerations".as_ptr(), status));
        check(clSetKernelArg(kernel, 0, size_of::<Handle>(), (&raw const buffers[0]).cast()));
        check(clSetKernelArg(kernel, 1, size_of::<Handle>(), (&raw const buffers[1]).cast()));
        check(clSetKernelArg(kernel, 2, size_of::<f32>(), std::ptr::from_ref(&SOFTENING).cast()));
        let launch = |start: Instant| {
            check(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &bodies.len(), null(), 0, null(), null()));
            check(clFinish(queue));
            start.elapsed().as_secs_f64()
        };
        let first = launch(start);
        let best = (0..5).map(|_| launch(Instant::now())).fold(f64::MAX, f64::min);
        let to = out.as_mut_ptr().cast();
        check(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, bytes, to, 0, null(), null()));

        buffers.into_iter().for_each(|buffer| check(clReleaseMemObject(buffer)));
        check(clReleaseKernel(kernel));
        check(clReleaseProgram(program));
        check(clReleaseCommandQueue(queue));
        check(clReleaseContext(context));
        (out, first, best)
    }
}

fn main() {
    let bodies = galaxy();
    let (computed, first, best) = accelerations(&bodies);

    let start = Instant::now();
    let exact: Vec<_> = bodies.iter().map(|body| exact_acceleration(body, &bodies)).collect();
    let plain = start.elapsed().as_secs_f64();
    let errors = computed.iter().zip(&exact).flat_map(|(got, exact)| got.iter().zip(exact));
    let worst = errors.map(|(&got, exact)| (f64::from(got) - exact).abs()).max_by(f64::total_cmp).unwrap();
    assert!(worst < 1e-3, "the result is off by {worst}");

    println!(
        "{BODIES} bodies: right to {worst:.1e} of a plain loop in double precision, which took {:.0} ms",
        plain * 1e3
    );
    println!("from source to first result: {:.1} ms", first * 1e3);
    println!(
        "each launch: {:.1} ms, {:.2} billion interactions a second",
        best * 1e3,
        (BODIES * BODIES) as f64 / best / 1e9
    );
}

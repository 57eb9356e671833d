//! Program binaries, through the C interface. The input is what follows the checksum, which is made to fit.

#![no_main]

use std::ffi::c_void;
use std::ptr::null_mut;

use cranecl_fuzz::names_a_file;

type Handle = *mut c_void;
const CL_DEVICE_TYPE_CPU: u64 = 2;

unsafe extern "C" {
    fn clGetDeviceIDs(platform: Handle, kind: u64, most: u32, devices: &mut Handle, count: *mut u32) -> i32;
    fn clCreateContext(_: Handle, count: u32, devices: &Handle, _: Handle, _: Handle, status: &mut i32) -> Handle;
    fn clCreateProgramWithBinary(
        context: Handle,
        count: u32,
        devices: &Handle,
        sizes: &usize,
        binaries: &*const u8,
        statuses: *mut i32,
        status: &mut i32,
    ) -> Handle;
    fn clBuildProgram(program: Handle, count: u32, devices: &Handle, _: Handle, _: Handle, _: Handle) -> i32;
    fn clReleaseProgram(program: Handle) -> i32;
    fn clReleaseContext(context: Handle) -> i32;
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    if names_a_file(body) {
        return;
    }
    let binary = [b"CraneCL\0\x01\0\0\0".as_slice(), &crc32fast::hash(body).to_le_bytes(), body].concat();
    let (mut device, mut status, none) = (null_mut(), 0, null_mut());
    // SAFETY: each call gets live handles, and one device and one binary with its size.
    unsafe {
        assert_eq!(clGetDeviceIDs(none, CL_DEVICE_TYPE_CPU, 1, &mut device, null_mut()), 0);
        let context = clCreateContext(none, 1, &device, none, none, &mut status);
        assert_eq!(status, 0);
        let program =
            clCreateProgramWithBinary(context, 1, &device, &binary.len(), &binary.as_ptr(), null_mut(), &mut status);
        if status == 0 {
            clBuildProgram(program, 1, &device, none, none, none);
            assert_eq!(clReleaseProgram(program), 0);
        }
        assert_eq!(clReleaseContext(context), 0);
    }
});

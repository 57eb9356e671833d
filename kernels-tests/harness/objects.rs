//! Owning wrappers over `cl-sys`. A call that fails panics, unless its name starts with `try_`.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl_sys::*;

#[track_caller]
pub fn check(status: cl_int) {
    assert_eq!(status, CL_SUCCESS, "an OpenCL call failed");
}

/// Runs a `clCreate*` call, which is given the place for its error code.
pub fn try_create<T>(call: impl FnOnce(*mut cl_int) -> T) -> Result<T, cl_int> {
    let mut status = cl_int::MIN;
    let object = call(&mut status);
    if status == CL_SUCCESS { Ok(object) } else { Err(status) }
}

#[track_caller]
pub fn create<T>(call: impl FnOnce(*mut cl_int) -> T) -> T {
    try_create(call).expect("an OpenCL object was not created")
}

/// Runs a `clGet*Info` call, which is given its last three arguments.
#[track_caller]
pub fn info<T: Pod>(call: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Vec<T> {
    let mut size = 0;
    check(call(0, null_mut(), &mut size));
    assert_eq!(size % size_of::<T>(), 0, "the answer is of another type");
    let mut answer = vec![T::zeroed(); size / size_of::<T>()];
    if size > 0 {
        check(call(size, answer.as_mut_ptr().cast(), null_mut()));
    }
    answer
}

#[track_caller]
pub fn info_text(call: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> String {
    String::from_utf8_lossy(&info(call)).trim_end_matches('\0').into()
}

pub fn platforms() -> Vec<cl_platform_id> {
    let (mut platforms, mut count) = (vec![null_mut(); 64], 0);
    // SAFETY: there is room for as many platforms as are asked for.
    check(unsafe { clGetPlatformIDs(64, platforms.as_mut_ptr(), &mut count) });
    platforms.truncate(count as usize);
    platforms
}

/// A platform's first device, with a context and an in-order queue.
pub struct Device {
    pub platform: cl_platform_id,
    pub id: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
}

pub struct Program(pub cl_program);
pub struct Kernel(pub cl_kernel);
pub struct Buffer(pub cl_mem);

/// The shape of a launch. An empty `local` or `offset` is passed as null.
#[derive(Clone, Debug, Default)]
pub struct Range {
    pub global: Vec<usize>,
    pub local: Vec<usize>,
    pub offset: Vec<usize>,
}

impl Range {
    pub fn new(global: &[usize], local: &[usize]) -> Range {
        Range { global: global.into(), local: local.into(), offset: Vec::new() }
    }
}

impl Device {
    /// Opens the first platform that the loader shows.
    pub fn open() -> Device {
        Device::on(platforms()[0])
    }

    pub fn on(platform: cl_platform_id) -> Device {
        let mut id = null_mut();
        // SAFETY: each call gets live handles, and room for one device.
        unsafe {
            check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut id, null_mut()));
            let context = create(|status| clCreateContext(null(), 1, &id, None, null_mut(), status));
            let queue = create(|status| clCreateCommandQueue(context, id, 0, status));
            Device { platform, id, context, queue }
        }
    }

    pub fn platform_name(&self) -> String {
        // SAFETY: the platform is live, and `info_text` supplies the rest.
        info_text(|size, to, needed| unsafe { clGetPlatformInfo(self.platform, CL_PLATFORM_NAME, size, to, needed) })
    }

    pub fn source(&self, text: impl AsRef<[u8]>) -> Program {
        let (text, length) = (text.as_ref().as_ptr().cast(), text.as_ref().len());
        // SAFETY: one string is given, with its length.
        Program(create(|status| unsafe { clCreateProgramWithSource(self.context, 1, &text, &length, status) }))
    }

    pub fn try_il(&self, il: &[u8]) -> Result<Program, cl_int> {
        // SAFETY: the pointer and length are those of a slice.
        try_create(|status| unsafe { clCreateProgramWithIL(self.context, il.as_ptr().cast(), il.len(), status) })
            .map(Program)
    }

    pub fn try_binary(&self, binary: &[u8]) -> Result<Program, cl_int> {
        let (size, start) = (binary.len(), binary.as_ptr());
        // SAFETY: one device is given, with the pointer and length of a slice.
        try_create(|status| unsafe {
            clCreateProgramWithBinary(self.context, 1, &self.id, &size, &start, null_mut(), status)
        })
        .map(Program)
    }

    /// The error is the build log.
    pub fn try_build(&self, program: Program, options: &str) -> Result<Program, String> {
        let options = CString::new(options).unwrap();
        // SAFETY: the handles are live, and the options end in a null.
        match unsafe { clBuildProgram(program.0, 1, &self.id, options.as_ptr(), None, null_mut()) } {
            CL_SUCCESS => Ok(program),
            CL_BUILD_PROGRAM_FAILURE => Err(self.build_log(&program)),
            status => panic!("clBuildProgram returned {status}: {}", self.build_log(&program)),
        }
    }

    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Program {
        self.try_build(self.source(source), options).unwrap_or_else(|log| panic!("the build failed:\n{log}"))
    }

    pub fn build_il(&self, il: &[u8]) -> Program {
        let program = self.try_il(il).expect("the SPIR-V was refused");
        self.try_build(program, "").unwrap_or_else(|log| panic!("the build failed:\n{log}"))
    }

    pub fn build_log(&self, program: &Program) -> String {
        // SAFETY: the handles are live, and `info_text` supplies the rest.
        info_text(|size, to, needed| unsafe {
            clGetProgramBuildInfo(program.0, self.id, CL_PROGRAM_BUILD_LOG, size, to, needed)
        })
    }

    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Buffer {
        let (size, from) = (size_of_val(contents), contents.as_ptr().cast_mut().cast());
        // SAFETY: the slice is only read, during the call.
        Buffer(create(|status| unsafe { clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, size, from, status) }))
    }

    /// Waits for the queue, and gives the whole buffer.
    pub fn read<T: Pod>(&self, buffer: &Buffer) -> Vec<T> {
        // SAFETY: the buffer is live, and `info` supplies the rest.
        let size = info(|size, to, needed| unsafe { clGetMemObjectInfo(buffer.0, CL_MEM_SIZE, size, to, needed) })[0];
        let mut contents = vec![T::zeroed(); usize::div_ceil(size, size_of::<T>())];
        let to = contents.as_mut_ptr().cast();
        // SAFETY: the read blocks, and the vector has room for it.
        check(unsafe { clEnqueueReadBuffer(self.queue, buffer.0, CL_TRUE, 0, size, to, 0, null(), null_mut()) });
        contents
    }

    pub fn try_enqueue(&self, kernel: &Kernel, range: &Range) -> cl_int {
        self.enqueue(kernel, range, None)
    }

    /// Runs a kernel to its end, and gives the error of the call or else the status of its event.
    pub fn try_launch(&self, kernel: &Kernel, range: &Range) -> cl_int {
        let mut event = null_mut();
        match self.enqueue(kernel, range, Some(&mut event)) {
            // SAFETY: the event is live until it is released, and `info` supplies the rest.
            CL_SUCCESS => unsafe {
                clWaitForEvents(1, &event);
                let name = CL_EVENT_COMMAND_EXECUTION_STATUS;
                let status = info(|size, to, needed| clGetEventInfo(event, name, size, to, needed))[0];
                check(clReleaseEvent(event));
                status
            },
            refusal => refusal,
        }
    }

    fn enqueue(&self, kernel: &Kernel, range: &Range, event: Option<&mut cl_event>) -> cl_int {
        let event = event.map_or(null_mut(), std::ptr::from_mut);
        let count = range.global.len();
        let [offset, global, local] = [&range.offset, &range.global, &range.local].map(|sizes| {
            assert!(sizes.is_empty() || sizes.len() == count);
            if sizes.is_empty() { null() } else { sizes.as_ptr() }
        });
        // SAFETY: each array is null or has an entry for each dimension.
        unsafe { clEnqueueNDRangeKernel(self.queue, kernel.0, count as u32, offset, global, local, 0, null(), event) }
    }

    /// Runs a kernel to its end.
    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, range: &Range) {
        check(self.try_enqueue(kernel, range));
        // SAFETY: the queue is live.
        check(unsafe { clFinish(self.queue) });
    }

    /// Runs the kernel `k`, whose one argument is a buffer holding `data`, and gives that buffer's contents.
    pub fn run<T: Pod>(&self, program: &Program, global: &[usize], local: &[usize], data: &[T]) -> Vec<T> {
        let (kernel, buffer) = (program.kernel("k"), self.buffer(data));
        self.launch(kernel.buffer(0, &buffer), &Range::new(global, local));
        self.read(&buffer)
    }
}

impl Program {
    pub fn binary(&self) -> Vec<u8> {
        // SAFETY: the program is live, and its one binary has the room that the driver asked for.
        unsafe {
            let sizes = info(|size, to, needed| clGetProgramInfo(self.0, CL_PROGRAM_BINARY_SIZES, size, to, needed));
            let mut binary = vec![0u8; sizes[0]];
            let mut start = binary.as_mut_ptr();
            check(clGetProgramInfo(self.0, CL_PROGRAM_BINARIES, 8, (&raw mut start).cast(), null_mut()));
            binary
        }
    }

    pub fn try_kernel(&self, name: &str) -> Result<Kernel, cl_int> {
        let name = CString::new(name).unwrap();
        // SAFETY: the program is live, and the name ends in a null.
        try_create(|status| unsafe { clCreateKernel(self.0, name.as_ptr(), status) }).map(Kernel)
    }

    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        self.try_kernel(name).expect("the kernel was not created")
    }
}

impl Kernel {
    #[track_caller]
    fn set(&self, index: u32, size: usize, value: *const c_void) -> &Kernel {
        // SAFETY: the callers give null, or `size` readable bytes.
        check(unsafe { clSetKernelArg(self.0, index, size, value) });
        self
    }

    /// Sets an argument that is passed by value: a scalar, or an array or slice for a vector or struct.
    #[track_caller]
    pub fn value<T: ?Sized>(&self, index: u32, value: &T) -> &Kernel {
        self.set(index, size_of_val(value), std::ptr::from_ref(value).cast())
    }

    #[track_caller]
    pub fn buffer(&self, index: u32, buffer: &Buffer) -> &Kernel {
        self.value(index, &buffer.0)
    }

    #[track_caller]
    pub fn local(&self, index: u32, bytes: usize) -> &Kernel {
        self.set(index, bytes, null())
    }
}

macro_rules! release_on_drop {
    ($($owner:ty: $($release:ident($field:tt)),+;)*) => {$(
        impl Drop for $owner {
            fn drop(&mut self) {
                // SAFETY: the wrapper owns one reference.
                let statuses = [$(unsafe { $release(self.$field) }),+];
                assert!(std::thread::panicking() || statuses.iter().all(|&status| status == CL_SUCCESS));
            }
        }

        // SAFETY: OpenCL objects may be used from any thread.
        unsafe impl Send for $owner {}
        // SAFETY: as above. Tests do not set one kernel's arguments from two threads.
        unsafe impl Sync for $owner {}
    )*};
}

release_on_drop! {
    Device: clReleaseCommandQueue(queue), clReleaseContext(context);
    Program: clReleaseProgram(0);
    Kernel: clReleaseKernel(0);
    Buffer: clReleaseMemObject(0);
}

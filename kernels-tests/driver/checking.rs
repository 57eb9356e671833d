//! Checked execution. That it is silent on right kernels is also tested by the `checked` trials of every case.

use cl_sys::*;

use crate::faults::{self, Example, LENGTH, SOURCE, examples};
use crate::harness::producers::Producer;
use crate::harness::{Buffer, Device, Program, Range, create, isolated};

/// All that `body` prints when it runs with the checks on.
fn checked(body: impl FnOnce(&Device)) -> Option<String> {
    isolated(&[("CRANECL_CHECK", "1")], || {
        // SAFETY: both descriptors are open, and this process is the test's own.
        unsafe { libc::dup2(libc::STDOUT_FILENO, libc::STDERR_FILENO) };
        body(&Device::open());
    })
}

/// Gives the event's status, and whether nothing has changed but `p` and `out`.
fn launch(device: &Device, program: &Program, name: &str) -> (cl_int, bool) {
    // The buffers lie this many ints apart in one parent, which shows any write that strays.
    const PITCH: usize = 1024;
    let before: Vec<i32> = (0..5 * PITCH).map(|index| (index % PITCH) as i32).collect();
    let parent = device.buffer(&before);
    let status = faults::launch(device, &program.kernel(name), |index, flags| {
        let region = [4 * PITCH * (index + 1), 4 * LENGTH];
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast());
        // SAFETY: a `cl_buffer_region` is an origin and a size.
        Buffer(create(|status| unsafe { clCreateSubBuffer(parent.0, flags, kind, region, status) }))
    });
    let may_change = |index: usize| matches!(index / PITCH, 1 | 3) && index % PITCH < LENGTH;
    let after: Vec<i32> = device.read(&parent);
    (status, (0..after.len()).all(|index| may_change(index) || after[index] == before[index]))
}

fn finds_each_fault(file: &str, build: impl FnOnce(&Device) -> Program) {
    let printed = checked(|device| {
        let program = build(device);
        for example in examples() {
            println!("== {}", example.kernel);
            let (status, is_contained) = launch(device, &program, example.kernel);
            println!("status {status}, contained {is_contained}");
        }
    });
    let Some(printed) = printed else { return };
    let reports: Vec<&str> = printed.split("== ").skip(1).collect();
    assert_eq!(reports.len(), examples().len());
    let is_wrong = |(example, report): &(_, &str)| {
        let &Example { kernel, fault } = example;
        let Some((line, words)) = fault else { return *report != format!("{kernel}\nstatus 0, contained true\n") };
        let start = format!("{kernel}\ncranecl: kernel '{kernel}' failed its checks:\n{file}:{line}: error: {words}");
        !report.starts_with(&start) || !report.ends_with(&format!("status {CL_OUT_OF_RESOURCES}, contained true\n"))
    };
    let wrong: String = examples().into_iter().zip(reports).filter(is_wrong).map(|(_, report)| report).collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn faults_in_source_are_found() {
    finds_each_fault("<source>", |device| device.build(SOURCE, ""));
}

#[test]
fn faults_in_spirv_are_found() {
    let il = Producer::Translator("-O0").compile(SOURCE, "-g -cl-kernel-arg-info -fdebug-compilation-dir=/k");
    finds_each_fault("/k/<stdin>", |device| device.build_il(&il));
}

#[test]
fn a_binary_keeps_its_lines() {
    finds_each_fault("<source>", |device| {
        device.try_build(device.try_binary(&device.build(SOURCE, "").binary()).unwrap(), "").unwrap()
    });
}

/// Runs the kernel `k` on a buffer of 64 zeros, and leaves the outcome to the report.
fn run(device: &Device, source: &str, range: &Range) {
    let (kernel, buffer) = (device.build(source, "-cl-std=CL3.0").kernel("k"), device.buffer(&[0; 64]));
    device.try_launch(kernel.buffer(0, &buffer), range);
}

#[test]
fn a_report_names_the_first_work_item_of_each_place() {
    let source = "#line 20 \"filter.cl\"
        kernel void k(global int *p) {
            if (get_global_id(1) == 9 && get_global_id(0) > 3) p[64] = 1;
            if (get_global_id(1) == 12 && get_global_id(0) == 6) p[-1] = 1;
        }";
    let range = Range { global: vec![7, 5], local: vec![2, 2], offset: vec![0, 8] };
    let Some(printed) = checked(|device| run(device, source, &range)) else { return };
    assert_eq!(
        printed,
        "cranecl: kernel 'k' failed its checks:
filter.cl:21: error: out of bounds: write of 4 bytes at offset 256 of argument 0 'p' (256 bytes)
    in work-item (4, 9), local id (0, 1) in group (2, 0), and in 1 more of the groups
filter.cl:22: error: out of bounds: write of 4 bytes at offset -4 of argument 0 'p' (256 bytes)
    in work-item (6, 12), local id (0, 0) in group (3, 2)
"
    );
}

#[test]
fn a_sub_group_barrier_orders_its_own_sub_group_only() {
    let source = |distance: u32| {
        format!(
            "kernel void k(global int *p) {{
                local int shared[32];
                int id = get_local_id(0);
                shared[id] = 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                shared[id] = id;
                sub_group_barrier(CLK_LOCAL_MEM_FENCE);
                p[id] = shared[id ^ {distance}];
            }}"
        )
    };
    let printed = checked(|device| {
        for distance in [1, 16] {
            println!("distance {distance}");
            run(device, &source(distance), &Range::new(&[32], &[32]));
        }
    });
    let Some(printed) = printed else { return };
    assert!(printed.starts_with("distance 1\ndistance 16\n") && printed.contains("data race"), "{printed}");
}

#[test]
fn a_pointer_in_a_struct_is_held_to_its_allocation() {
    let source = "typedef struct { global int *data; long index; } View;
        kernel void k(View view) { view.data[view.index] = 7; }";
    let printed = checked(|device| {
        let (kernel, mut own) = (device.build(source, "-cl-std=CL3.0").kernel("k"), [0i32; 4]);
        // SAFETY: the context is live.
        let shared = unsafe { clSVMAlloc(device.context, CL_MEM_READ_WRITE, 40, 0) };
        for view in [[own.as_mut_ptr() as u64, 3], [shared as u64, 9], [shared as u64, 10]] {
            println!("{}", device.try_launch(kernel.value(0, &view), &Range::new(&[1], &[])));
        }
        assert_eq!(own, [0, 0, 0, 7]);
    });
    let Some(printed) = printed else { return };
    assert!(printed.starts_with("0\n0\n") && printed.ends_with("\n-5\n"), "{printed}");
    assert!(printed.contains("write of 4 bytes at offset 40 of an allocation (40 bytes)"), "{printed}");
}

#[test]
fn unwritten_local_memory_can_be_allowed_alone() {
    isolated(&[("CRANECL_CHECK", "1"), ("CRANECL_CHECK_UNINITIALISED", "0")], || {
        let device = Device::open();
        let program = device.build(SOURCE, "");
        let statuses = ["half_filled", "two_writers"].map(|kernel| launch(&device, &program, kernel).0);
        assert_eq!(statuses, [CL_COMPLETE, CL_OUT_OF_RESOURCES]);
    });
}

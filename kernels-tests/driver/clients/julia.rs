//! What KernelAbstractions does: SPIR-V from LLVM's back end, no buffers, and a context for each task.

use crate::harness::producers::Producer;
use crate::harness::{Device, Kernel, Range, for_each_generator, generators, isolated};

fn kernel(device: &Device, name: &str) -> Kernel {
    // LLVM 22 mistakes the format's address space, and stops unless it may use this extension.
    let options = "-cl-std=CL3.0 -mllvm --spirv-ext=+SPV_EXT_relaxed_printf_string_address_space";
    let il = Producer::Backend("-O2").compile(include_str!("../../clients/julia_style.cl"), options);
    device.build_il(&il).kernel(name)
}

/// The driver is told nothing of the memory behind this.
fn vector(values: &mut [i32]) -> [usize; 4] {
    [values.as_mut_ptr() as usize, size_of_val(values), values.len(), values.len()]
}

fn launch(device: &Device, kernel: &Kernel, range: usize, group_size: usize) {
    let groups = range.div_ceil(group_size);
    device.launch(kernel.value(0, &[range, groups, group_size]), &Range::new(&[groups * group_size], &[group_size]));
}

#[test]
fn each_task_builds_its_own_kernel_and_passes_plain_arrays() {
    let task = |group_size| {
        let device = Device::open();
        let (count, mut bins) = (kernel(&device, "count"), [0; 4]);
        // Launch after launch differs only inside the structs.
        for length in [30, 1001, 30, 2] {
            let mut values: Vec<i32> = (1..=length).collect();
            count.value(1, &vector(&mut bins)).value(2, &vector(&mut values));
            launch(&device, &count, values.len(), group_size);
        }
        assert_eq!(bins, [264, 268, 267, 264]);
    };
    for_each_generator(|| {
        std::thread::scope(|scope| [1, 8, 256].into_iter().for_each(|size| _ = scope.spawn(move || task(size))));
    });
}

#[test]
fn a_failed_bounds_check_prints_and_lets_the_barrier_go_on() {
    for generator in generators() {
        let printed = isolated(&[("CRANECL_CODEGEN", generator)], || {
            let device = Device::open();
            let (reverse, mut values) = (kernel(&device, "reverse"), Vec::from_iter(1..=29));
            launch(&device, reverse.value(1, &vector(&mut values)), 32, 16);
            assert!(values[..16].iter().copied().eq((1..=16).rev()), "{values:?}");
            assert!(values[19..].iter().copied().eq((20..=29).rev()), "{values:?}");
        });
        if let Some(printed) = printed {
            let mut lines: Vec<&str> = printed.lines().collect();
            lines.sort_unstable();
            assert_eq!(lines, [30, 31, 32].map(|thread| format!("ERROR: out of bounds on thread {thread}.")));
        }
    }
}

//! SPIR-V as a host program meets it: failures in the build log, and calls to and from OpenCL C.

use std::ptr::{null, null_mut};

use cl_sys::*;

use crate::harness::producers::Producer;
use crate::harness::{Device, Program, Range, check, create};

#[test]
fn what_is_unsupported_fails_only_its_own_kernel_and_is_named_in_the_log() {
    let device = Device::open();
    let program = device.build_il(&Producer::Assembler.compile(include_str!("../cases/sycl_style.spvasm"), ""));
    let (buffer, once) = (device.buffer(&[1, 2, 3, 4, 5, 6]), Range::new(&[1], &[]));
    let status = match program.try_kernel("unsupported") {
        Ok(kernel) => device.try_enqueue(kernel.buffer(0, &buffer), &once),
        Err(status) => status,
    };
    let log = device.build_log(&program);
    assert!(status != CL_SUCCESS && log.contains("llvm.no.such.thing") && log.contains("OpFunctionCall"), "{log}");
    device.launch(program.kernel("moved").buffer(0, &buffer), &once);
    assert_eq!(device.read::<i32>(&buffer), [1, 1, 2, 3, 4, 5]);
}

fn link(device: &Device, units: [Program; 2]) -> Program {
    // SAFETY: the programs and the context are live, and the lists are as long as their counts.
    unsafe {
        for unit in &units {
            check(clCompileProgram(unit.0, 0, null(), null(), 0, null(), null(), None, null_mut()));
        }
        let units = units.each_ref().map(|unit| unit.0);
        Program(create(|status| {
            clLinkProgram(device.context, 0, null(), null(), 2, units.as_ptr(), None, null_mut(), status)
        }))
    }
}

#[test]
fn structs_vectors_and_variables_cross_between_the_two_languages() {
    const SHARED: &str = "typedef struct { char tag; int values[3]; } Record;
        extern constant int bias;
        Record changed(Record record, int3 by, bool twice);\n";
    const CALLEE: &str = "constant int bias = 1000;
        Record changed(Record record, int3 by, bool twice) {
            record.tag++, record.values[2] += by.z * (twice ? 2 : 1);
            return record;
        }";
    const CALLER: &str = "kernel void k(global int *out) {
            int i = get_global_id(0);
            Record before = {5, {1, 2, i}}, after = changed(before, (int3)(0, 0, 10), i & 1);
            out[i] = bias * after.tag + 100 * before.values[2] + after.values[2];
        }";
    let device = Device::open();
    for producer in Producer::COMPILERS {
        for [as_spirv, as_source] in [[CALLEE, CALLER], [CALLER, CALLEE]] {
            let spirv = device.try_il(&producer.compile(&[SHARED, as_spirv].concat(), "")).unwrap();
            let program = link(&device, [spirv, device.source([SHARED, as_source].concat())]);
            assert_eq!(device.run(&program, &[3], &[], &[0; 3]), [6010, 6121, 6212], "{producer:?}");
        }
    }
}

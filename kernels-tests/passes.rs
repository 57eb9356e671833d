//! Checks that the optimiser does to each kernel of `passes.cl` what its comments say. Results are checked elsewhere.

use std::sync::Arc;

use cranecl::compiler::module::ArgKind;
use cranecl::compiler::options::Options;
use cranecl::compiler::target::Generator;
use cranecl::compiler::{Program, on_large_stack, opencl_c};
use cranecl::launch::{Executable, NdRange};

const SOURCE: &str = include_str!("passes.cl");

fn sizes(text: &str) -> [usize; 3] {
    let (x, y) = text.split_once(',').unwrap();
    [x.parse().unwrap(), y.parse().unwrap(), 1]
}

#[test]
fn kernels_are_optimised_as_their_comments_say() {
    if !Generator::Avx2.is_available() {
        return eprintln!("skipped: the expected tiles are those of AVX2");
    }
    let compilation = on_large_stack(|| Ok(opencl_c::compile(SOURCE.as_bytes(), &[], &Options::default()))).unwrap();
    let module = compilation.module.expect(&compilation.log);
    let executable = Executable::new(Program::link(vec![Arc::new(module)]).unwrap(), Generator::Avx2);
    let cases: Vec<&str> = SOURCE.split("// launch ").skip(1).collect();
    assert_eq!(cases.len(), executable.program().kernels().len());

    let mut faults = Vec::new();
    for (index, case) in cases.into_iter().enumerate() {
        let kernel = executable.kernel(index).unwrap();
        let mut words = case.lines().next().unwrap().split(' ');
        let [global, local] = [(); 2].map(|()| sizes(words.next().unwrap()));
        let mut value = |kind| {
            matches!(kind, ArgKind::Value(_))
                .then(|| words.next().unwrap().parse::<i32>().unwrap().to_ne_bytes().to_vec())
        };
        let values: Vec<_> = kernel.info().args.iter().map(|arg| value(arg.kind)).collect();
        let range = NdRange { dimensions: 2, offset: [0; 3], global, local: Some(local) };
        let ir = kernel.inspect(&range, &values).unwrap().0.work_group.to_string();
        let (_, code) = ir.split_once('\n').unwrap();
        for line in case.lines() {
            let expectation = [("// + ", true), ("// - ", false)]
                .into_iter()
                .find_map(|(mark, wanted)| Some((line.strip_prefix(mark)?, wanted)));
            if expectation.is_some_and(|(text, wanted)| code.contains(text) != wanted) {
                faults.push(format!("`{line}` does not hold of {ir}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

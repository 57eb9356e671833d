//! What a module says of its kernels and variables, and its portable source.

use super::{build, options, verdicts};
use crate::compiler::ir::{Layout, Space};
use crate::compiler::module::{ArgKind, Linkage, Module};
use crate::compiler::opencl_c::compile_portable;

fn module(source: &str, options: &str) -> Module {
    let built = build(source, options);
    built.module.unwrap_or_else(|| panic!("{}", built.log))
}

/// The kernels, variables and IR of a module.
fn contents(module: &Module) -> String {
    let globals: Vec<_> = module.globals.values().map(|data| (&data.name, &data.bytes, &data.relocations)).collect();
    let lowered = |(name, _): &(std::sync::Arc<str>, _)| module.functions.lower(name).unwrap().unwrap().to_string();
    format!("{:?} {globals:?} {:?}", module.kernels, module.functions.exports().iter().map(lowered).collect::<Vec<_>>())
}

#[test]
fn portable_source_gives_the_same_module() {
    let awkward = "#undef CHAR_BIT\n#undef N\nconstant char s[] = \"?\\\n?= \\\\\";\n#pragma OPENCL FP_CONTRACT OFF\n\
        float f(float N, int CHAR_BIT) { return N * N - -CHAR_BIT; }";
    let listed = verdicts().filter(|listed| listed.verdict != "error").map(|listed| (listed.source, listed.options));
    for (source, option_text) in listed.chain([(awkward.into(), "-DN=1")]) {
        let built = build(&source, option_text);
        let again = compile_portable(&built.portable, &options(option_text));
        assert_eq!(again.module.as_ref().map(contents), Some(contents(&built.module.unwrap())), "{source}");
    }
}

#[test]
fn kernels_report_their_arguments_and_attributes() {
    let source = "typedef struct { char c; int i; } pair; typedef float real; struct tag { int i; }; enum way { UP };
        __attribute__((reqd_work_group_size(4, 2, 1))) kernel __attribute__((vec_type_hint(uint4)))
        void k(global const real *restrict a, pair b, unsigned int c, volatile local struct tag *d, enum way e) {}";
    let kernel = &module(source, "").kernels[0];
    let types: Vec<_> = kernel.args.iter().map(|arg| arg.type_name.as_deref().unwrap()).collect();
    assert_eq!(types, ["real*", "pair", "uint", "struct tag*", "enum way"]);
    assert_eq!(kernel.args[1].kind, ArgKind::Value(Layout { size: 8, align: 4 }));
    assert_eq!(kernel.args[3].kind, ArgKind::Pointer(Space::Local));
    let [a, d] = [0, 3].map(|index| kernel.args[index].qualifiers);
    assert!(a.is_const && a.is_restrict && !a.is_volatile && d.is_volatile && !d.is_const);
    assert_eq!(kernel.attributes, "reqd_work_group_size(4,2,1) vec_type_hint(uint4)");
    assert_eq!((kernel.required_group_size, kernel.uniform_groups), (Some([4, 2, 1]), true));
}

#[test]
fn linkage_follows_the_declarations() {
    let source = "extern int a; int b; static int c; extern int d; int d = 1;
        int absent(void); static int hidden(void) { return sizeof(absent()); } inline int shared(void) { return 0; }
        int plain(void) { return hidden() + hidden(); }";
    let module = module(source, "-cl-std=CL2.0");
    let linkages: Vec<_> = module.globals.values().map(|data| data.linkage).collect();
    assert_eq!(linkages, [Linkage::Import, Linkage::Export, Linkage::Internal, Linkage::Export]);
    assert_eq!(module.functions.exports(), [("shared".into(), true), ("plain".into(), false)]);
    assert_eq!(module.functions.callees("plain"), Some(vec!["hidden".into()]));
    assert_eq!((module.functions.callees("hidden"), module.functions.callees("absent")), (Some(vec![]), None));
}

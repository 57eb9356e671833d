//! Each overload that clang's `opencl-c.h` declares must resolve to the same types, and emit valid IR.
//!
//! This is a binary apart because it links the crate, whose `cl*` functions would hide the loader's.

mod harness;

use cranecl::compiler::builtins::{Number, Pointee, ValueType, emit, library_function, resolve};
use cranecl::compiler::features::{EXTENSIONS, FEATURES};
use cranecl::compiler::ir::{Builder, Function, Space, Type, Values, verify};
use cranecl::compiler::module::{ImageAccess, ImageShape};

use crate::harness::{command, output};

/// Parts of declarations that belong to what the device does not offer.
const ABSENT: [&str; 5] = ["arm_dot", "clk_event_t", "queue_t", "ndrange_t", "avc_"];

fn parse_type(text: &str) -> ValueType {
    let has = |word: &str| text.contains(word);
    let words = text.split([' ', '*']).filter(|word| !word.is_empty() && !word.starts_with("__"));
    let mut names = words.filter(|word| !["const", "volatile", "read_only", "write_only", "read_write"].contains(word));
    let name = names.next().unwrap();
    let number = |name: &str| match name {
        "size_t" | "uintptr_t" => Some(Number::ULONG),
        "ptrdiff_t" | "intptr_t" => Some(Number::LONG),
        "unsigned" | "cl_mem_fence_flags" => Some(Number::UINT),
        "flag" | "memory_order" | "memory_scope" => Some(Number::INT),
        _ => Number::from_name(name),
    };
    if has("*") {
        let atomic = name.strip_prefix("atomic_").and_then(number).map(Pointee::Atomic);
        let pointee = atomic.or(number(name).map(Pointee::Number)).unwrap_or(Pointee::Other);
        return ValueType::Pointer(pointee, if has("__local") { Space::Local } else { Space::Generic });
    }
    let access = [("read_write", ImageAccess::ReadWrite), ("write_only", ImageAccess::WriteOnly)];
    let access = access.into_iter().find(|(word, _)| has(word)).map_or(ImageAccess::ReadOnly, |found| found.1);
    let image = |shape: ImageShape| ValueType::Image(shape, access);
    match name {
        "void" => ValueType::Void,
        "sampler_t" => ValueType::Sampler,
        "event_t" => ValueType::Event,
        "reserve_id_t" => ValueType::ReserveId,
        "image1d_t" => image(ImageShape::D1),
        "image1d_array_t" => image(ImageShape::D1Array),
        "image1d_buffer_t" => image(ImageShape::D1Buffer),
        "image2d_t" => image(ImageShape::D2),
        "image2d_array_t" => image(ImageShape::D2Array),
        "image2d_depth_t" => image(ImageShape::D2Depth),
        "image2d_array_depth_t" => image(ImageShape::D2ArrayDepth),
        "image3d_t" => image(ImageShape::D3),
        _ => number(name).unwrap_or_else(|| panic!("unknown type in `{text}`")).into(),
    }
}

fn components(ty: ValueType) -> Vec<Type> {
    match ty {
        ValueType::Void => Vec::new(),
        ValueType::Number(number) => vec![number.component(); number.width.into()],
        _ => vec![Type::I64],
    }
}

fn verify_with_callees(function: &Function) -> Result<(), String> {
    verify(function)?;
    function
        .callees
        .values()
        .next()
        .map_or(Ok(()), |name| verify_with_callees(&library_function(name).unwrap().unwrap()))
}

fn check(declaration: &str) -> Result<(), String> {
    let (head, params) = declaration.trim_end_matches([' ', ')']).split_once('(').unwrap();
    let (result, name) = head.trim().rsplit_once(' ').unwrap();
    let params = params.split(',').filter(|param| !["", "void"].contains(&param.trim()));
    let args: Vec<ValueType> = params.map(parse_type).collect();
    let overload = resolve(name, &args)?;
    // A scalar may be widened to a vector, and an integer may change its sign.
    let is_kept = |(&arg, &param): (&ValueType, _)| components(arg)[0] == components(param)[0];
    if overload.result != parse_type(result) || !args.iter().zip(&overload.params).all(is_kept) {
        return Err(format!("it resolves to {overload:?}"));
    }
    let mut builder = Builder::new(Function::new(name, &[], &components(overload.result)));
    let mut param = |ty: Type| builder.add_param(Function::ENTRY, ty);
    let args: Vec<Values> =
        overload.params.iter().map(|&ty| components(ty).into_iter().map(&mut param).collect()).collect();
    let results = emit(&mut builder, &overload, &args);
    builder.ret(&results);
    verify_with_callees(&builder.finish())
}

#[test]
fn every_overload_that_clang_declares_is_there() {
    let offered = String::from_iter(EXTENSIONS.iter().chain(FEATURES).map(|(name, _)| format!(",+{name}")));
    let mut clang = command("clang-15");
    clang.args(["-target", "spir64", "-xcl", "-cl-std=CL3.0", "-cl-no-stdinc", "-include", "opencl-c.h", "-E", "-P"]);
    let header = output(clang.args(["-Xclang", &format!("-cl-ext=-all{offered}"), "/dev/null"]));
    let header = String::from_iter(header.lines().filter(|line| !line.starts_with('#')).flat_map(|line| [line, " "]));
    let declarations = header.split(';').filter(|text| text.contains("overloadable"));
    let (mut count, mut faults) = (0, Vec::new());
    for text in declarations.filter(|text| !ABSENT.iter().any(|word| text.contains(word))) {
        let mut pieces = text.split("__attribute__");
        let start = pieces.next().unwrap().to_string();
        let text = pieces.fold(start, |text, piece| text + piece.split_once("))").unwrap().1);
        faults.extend(check(&text).err().map(|reason| format!("{}: {reason}", text.trim())));
        count += 1;
    }
    assert!(count > 10_000 && faults.is_empty(), "{count} overloads, of which these fail:\n{}", faults.join("\n"));
}

//! Compiled code against the IR's definition.

use crate::compiler::ir::{Access, Binary, Builder, Function, Space, Type};
use crate::compiler::target::Generator;

#[test]
fn a_loop_divides() {
    let mut b = Builder::new(Function::new("test", &[Type::PTR], &[]));
    let data = b.params()[0];
    let [start, end, step] = [0, 12, 4].map(|number| b.int(Type::I64, number));
    b.for_range(start, end, step, |b, index| {
        let (address, twelve) = (b.offset(data, index), b.int(Type::I32, 12));
        let divisor = b.load(Type::I32, address, Access::plain(Space::Global));
        let quotient = b.binary(Binary::SDiv, twelve, divisor);
        b.store(address, quotient, Access::plain(Space::Global));
    });
    let code = super::compile(b.finish(), Generator::Scalar).unwrap();
    let mut data = [0, -1, 4];
    // SAFETY: the function takes the address of three integers.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn(*mut i32)>(code.entry())(data.as_mut_ptr()) };
    assert_eq!(data, [12, -12, 3]);
}

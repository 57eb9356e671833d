//! Seeded functions, compiled by each generator and compared with an interpreter.

mod interpret;
mod memory;
mod operations;
mod programs;

use super::{Code, compile};
use crate::compiler::ir::{Access, Builder, Cast, Function, Op, Scalar, Space, Type, Value, evaluate, verify};
use crate::compiler::target::Generator;

const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const STORABLE: [Type; 7] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::F32, Type::F64];
const GLOBAL: Access = Access::plain(Space::Global);

/// Code that this processor cannot run is still put through the allocator's checker and the encoder.
fn generators() -> impl Iterator<Item = Generator> {
    [Generator::Scalar, Generator::Cranelift, Generator::Avx2, Generator::Avx512].into_iter()
}

fn runnable_generators() -> impl Iterator<Item = Generator> {
    generators().filter(|generator| generator.is_available())
}

/// Each generator, with each of these numbers of lanes that it takes. AVX-512 has twice those of AVX2.
fn shapes(lanes: &[u8]) -> impl Iterator<Item = (Generator, u8)> {
    let taken = |generator: Generator, lanes: u8| match generator {
        Generator::Scalar => (lanes <= 8).then_some(lanes),
        Generator::Cranelift => (lanes >= 4).then_some(lanes),
        _ if lanes == 1 => Some(1),
        _ => Some((lanes / 4 * (generator.lanes() / 2)).min(Type::MAX_LANES)),
    };
    generators()
        .flat_map(move |generator| lanes.iter().filter_map(move |&lanes| Some((generator, taken(generator, lanes)?))))
}

/// Whether a generator can load and store this type.
fn can_move(generator: Generator, ty: Type) -> bool {
    ty.bits() >= 32 || !ty.is_vector() || ty.lanes >= generator.lanes()
}

fn call(code: &Code, [a, b]: [u64; 2]) {
    // SAFETY: each test's function takes two addresses, and the test owns all that it reaches through them.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn(u64, u64)>(code.entry())(a, b) }
}

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 ^ self.0 >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    }

    fn below(&mut self, limit: usize) -> usize {
        self.next() as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A lane that is often at or beside an edge of some operation.
    fn lane(&mut self, ty: Type) -> u64 {
        let near = self.pick(&[0, 0, 1, u64::MAX]);
        let bits = match (self.below(6), ty.is_float()) {
            (0, _) => self.next(),
            (1, false) => self.next() >> self.below(64),
            (2, false) => (1u64 << self.below(ty.bits() as usize) | 1 << self.below(64)).wrapping_add(near),
            (3, false) => self.below(70) as u64,
            (_, false) => self.pick(&[0, ty.sign_bit()]).wrapping_add(near),
            (1 | 2, true) => evaluate::float_bits(ty, (self.below(41) as f64 - 20.0) / 4.0),
            (3, true) => evaluate::float_bits(ty, self.next() as i16 as f64 * 2f64.powi(self.below(90) as i32 - 40)),
            (_, true) => {
                let edges = [0.0, f64::INFINITY, f64::NAN, 65520.0, 2f64.powi(-25), 2f64.powi(31), 2f64.powi(63)];
                evaluate::float_bits(ty, self.pick(&edges)).wrapping_add(near) ^ self.pick(&[0, ty.sign_bit()])
            }
        };
        bits & ty.ones()
    }
}

/// A function of the addresses of its inputs and of its outputs.
struct Case {
    generator: Generator,
    b: Builder,
    random: Random,
    inputs: Vec<Type>,
    outputs: Vec<Value>,
}

/// The room for each input and output.
const STRIDE: usize = 8 * Type::MAX_LANES as usize;

impl Case {
    fn new(generator: Generator, seed: u64) -> Case {
        let b = Builder::new(Function::new("case", &[Type::PTR; 2], &[]));
        Case { generator, b, random: Random(seed), inputs: Vec::new(), outputs: Vec::new() }
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.b.emit_unfolded(op, ty, args)
    }

    /// A value that changes from run to run. A mask comes from a comparison of any width.
    fn input(&mut self, ty: Type) -> Value {
        if ty.is_bool() {
            let compared = self.random.pick(&[Type::I8, Type::I32, Type::I64]).with_lanes(ty.lanes);
            let args = [self.input(compared), self.input(compared)];
            let condition = self.random.pick(&operations::INTEGER_CONDITIONS);
            return self.emit(Op::Compare(condition), ty, &args);
        }
        if !can_move(self.generator, ty) {
            let word = self.input(ty.with_scalar(Scalar::I32));
            let bits = self.emit(Op::Cast(Cast::Truncate), ty.as_int(), &[word]);
            return self.b.cast(Cast::Bits, ty, bits);
        }
        self.inputs.push(ty);
        let access = GLOBAL.at(((self.inputs.len() - 1) * STRIDE) as i32);
        self.emit(Op::Load(access), ty, &[self.b.params()[0]])
    }

    fn constant(&mut self, ty: Type) -> Value {
        self.b.constant(ty, self.random.lane(ty))
    }

    /// An input, a constant, or a vector that is known to be uniform.
    fn operand(&mut self, ty: Type) -> Value {
        match self.random.below(5) {
            0 => self.constant(ty),
            1 => self.b.lanes(ty, |_| self.random.lane(ty)),
            2 if ty.is_vector() => {
                let scalar = self.input(ty.lane());
                self.emit(Op::Splat, ty, &[scalar])
            }
            _ => self.input(ty),
        }
    }

    fn output(&mut self, mut value: Value) {
        if !self.b.ty(value).is_bool() && !can_move(self.generator, self.b.ty(value)) {
            let is_float = self.b.ty(value).is_float();
            let (cast, to) = if is_float { (Cast::Float, Scalar::F32) } else { (Cast::ZeroExtend, Scalar::I32) };
            value = self.emit(Op::Cast(cast), self.b.ty(value).with_scalar(to), &[value]);
        }
        self.outputs.push(value);
        let ty = self.b.ty(value);
        if ty.is_bool() {
            value = self.emit(Op::Cast(Cast::SignExtend), ty.with_scalar(Scalar::I32), &[value]);
        }
        let access = GLOBAL.at(((self.outputs.len() - 1) * STRIDE) as i32);
        self.emit(Op::Store(access), Type::VOID, &[self.b.params()[1], value]);
    }

    fn check(mut self, runs: usize) {
        let generator = self.generator;
        self.b.ret(&[]);
        let function = self.b.finish();
        verify(&function).unwrap();
        let code = compile(function.clone(), generator).unwrap();
        for _ in (0..runs).filter(|_| generator.is_available()) {
            let mut inputs = vec![0; self.inputs.len() * STRIDE];
            for (&ty, room) in self.inputs.iter().zip(inputs.chunks_mut(STRIDE)) {
                for lane in room[..ty.bytes() as usize].chunks_mut(ty.lane().bytes() as usize) {
                    lane.copy_from_slice(&self.random.lane(ty).to_le_bytes()[..lane.len()]);
                }
            }
            let [mut expected, mut found] = [(); 2].map(|()| vec![0x55u8; self.outputs.len() * STRIDE]);
            let values = interpret::run(&function, [inputs.as_ptr() as u64, expected.as_mut_ptr() as u64]);
            call(&code, [inputs.as_ptr() as u64, found.as_mut_ptr() as u64]);
            for (&value, (expected, found)) in
                self.outputs.iter().zip(expected.chunks(STRIDE).zip(found.chunks(STRIDE)))
            {
                let ty = function.ty(value);
                assert!(
                    expected == found || lanes_of(ty, expected) == lanes_of(ty, found),
                    "{generator:?}: `{}` of {:x?}\nexpected {:x?}\n   found {:x?}",
                    function.describe(value),
                    function[value].args.iter().map(|&arg| (function.describe(arg), &values[arg])).collect::<Vec<_>>(),
                    &lanes_of(ty, expected)[..ty.lanes.into()],
                    &lanes_of(ty, found)[..ty.lanes.into()],
                );
            }
        }
    }
}

/// The lanes in an output's room, with all NaNs alike.
fn lanes_of(ty: Type, room: &[u8]) -> Vec<u64> {
    let lanes = room.chunks(if ty.is_bool() { 4 } else { ty.lane().bytes() as usize });
    let lanes = lanes.map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
    lanes.map(|bits| if ty.is_float() && evaluate::float_value(ty, bits).is_nan() { ty.ones() } else { bits }).collect()
}

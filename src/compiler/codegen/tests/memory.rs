//! Accesses, with inactive lanes over pages that would fault.

use memmap2::MmapMut;

use super::{
    Case, GLOBAL, INTEGERS, Random, STORABLE, STRIDE, call, can_move, compile, generators, interpret,
    runnable_generators, shapes,
};
use crate::compiler::ir::{Access, AccessKind, Atomic, Binary, Condition, Function, Op, Scalar, Space, Type, Value};
use crate::compiler::target::Generator;

/// A multiple of every host's page.
const REGION: usize = 1 << 16;

/// Memory with a region that faults on either side.
struct Fenced(MmapMut);

impl Fenced {
    fn new() -> Fenced {
        let mut pages = MmapMut::map_anon(3 * REGION).unwrap();
        for start in [0, 2 * REGION] {
            // SAFETY: the pages are ours, and `bytes` leaves them out.
            assert_eq!(unsafe { libc::mprotect(pages.as_mut_ptr().add(start).cast(), REGION, libc::PROT_NONE) }, 0);
        }
        Fenced(pages)
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.0[REGION..2 * REGION]
    }
}

/// A function of the address of `[mask, indices, data, result]`, each in 64-bit lanes, and of a base address.
/// It loads the active lanes into the result, and then stores the data over them.
fn exchange(generator: Generator, ty: Type, access: Access, index: Option<Type>) -> Function {
    let mut case = Case::new(generator, 0);
    let (table, base) = (case.b.params()[0], case.b.params()[1]);
    let [flags, indices, data] = [Type::I64, Type::I64, ty].map(|lane| case.input(lane.with_lanes(ty.lanes)));
    let (mask, scale) = (case.b.compare_imm(Condition::Ne, flags, 0), ty.lane().bytes() as u8);
    let (ops, place) = match index {
        Some(index) => {
            ([Op::Gather(access, scale), Op::Scatter(access, scale)], vec![base, case.b.resize(index, indices, true)])
        }
        None => ([Op::Load(access), Op::Store(access)], vec![base]),
    };
    let (loaded, zero) = (case.emit(ops[0], ty, &[&place[..], &[mask]].concat()), case.b.constant(ty, 0));
    let active = case.emit(Op::Select, ty, &[mask, loaded, zero]);
    case.b.store(table, active, GLOBAL.at(3 * STRIDE as i32));
    case.emit(ops[1], Type::VOID, &[&place[..], &[data, mask]].concat());
    case.b.ret(&[]);
    case.b.finish()
}

fn check_exchange(generator: Generator, ty: Type, space: Space, index: Option<Type>, fenced: &mut Fenced) {
    let (lanes, size, mut random) = (usize::from(ty.lanes), ty.lane().bytes() as usize, Random(ty.bytes().into()));
    let function = exchange(generator, ty, Access::plain(space).at(-24), index);
    let code = compile(function.clone(), generator).unwrap();
    let padding = if space == Space::Local { 256 } else { 0 };
    let (start, count) = (fenced.bytes().as_ptr() as u64 + padding, ((REGION - 2 * padding as usize) / size) as i64);
    for run in (0..12).filter(|_| generator.is_available()) {
        let overhang = random.below(lanes) as i64;
        let first = [-overhang, count - lanes as i64 + overhang, 100, -2000][run % 4];
        let mut table: Vec<u64> = (0..STRIDE / 2).map(|_| random.next()).collect();
        for lane in 0..lanes {
            let step = if index.is_some() { random.below(lanes + 4) as i64 - 4 } else { lane as i64 };
            let is_active = (0..count).contains(&(first + step)) && (run < 4 || random.below(2) == 0);
            (table[lane], table[STRIDE / 8 + lane]) = (is_active.into(), step as u64);
        }
        let base = start.wrapping_add_signed(first * size as i64 + 24);
        let [expected, found] = [true, false].map(|interpreted| {
            let mut table = table.clone();
            for end in [0, REGION - 1024] {
                (0..=u8::MAX).cycle().zip(&mut fenced.bytes()[end..end + 1024]).for_each(|(from, to)| *to = from);
            }
            fenced.bytes()[1024..2048].fill(7);
            let arguments = [table.as_mut_ptr() as u64, base];
            if interpreted {
                drop(interpret::run(&function, arguments))
            } else {
                call(&code, arguments)
            }
            (table, fenced.bytes().to_vec())
        });
        assert!(expected == found, "{generator:?}: {ty} in {space:?} by {index:?}, run {run}");
    }
}

#[test]
fn inactive_lanes_touch_nothing() {
    let mut fenced = Fenced::new();
    for (generator, lanes) in shapes(&[4, 8, 64]) {
        for ty in [Type::I8, Type::F16, Type::I32, Type::F64].map(|ty| ty.with_lanes(lanes)) {
            if !can_move(generator, ty) {
                continue;
            }
            for index in [None, Some(Type::I32), Some(Type::I64)] {
                check_exchange(generator, ty, Space::Global, index, &mut fenced);
            }
            check_exchange(generator, ty, Space::Local, None, &mut fenced);
        }
    }
}

/// A table that ends against a page that faults may be shorter than its indices suggest.
#[test]
fn small_tables_are_looked_up_wherever_they_lie() {
    let mut fenced = Fenced::new();
    fenced.bytes().iter_mut().zip((0..251).cycle()).for_each(|(byte, number)| *byte = number);
    for (generator, ty) in runnable_generators().flat_map(|generator| [(generator, Type::I8), (generator, Type::F32)]) {
        for most in [7, 15, 31, 63, 127, 255] {
            let (mut case, size) = (Case::new(generator, 0), ty.bytes() as usize);
            let (numbers, table) = (case.input(Type::I32.with_lanes(16)), case.b.params()[1]);
            let numbers = case.b.binary_imm(Binary::And, numbers, most as i64);
            let offsets = case.b.binary_imm(Binary::Mul, numbers, size as i64);
            let found = case.emit(Op::Gather(GLOBAL, 1), ty.with_lanes(16), &[table, offsets]);
            case.b.store(case.b.params()[0], found, GLOBAL);
            case.b.ret(&[]);
            let code = compile(case.b.finish(), generator).unwrap();
            for length in [most + 1, 5] {
                let (table, numbers) = (&fenced.bytes()[REGION - length * size..], (0..16).map(|n| n * 37 % length));
                let mut data: Vec<u8> = numbers.clone().flat_map(|number| (number as u32).to_ne_bytes()).collect();
                call(&code, [data.as_mut_ptr() as u64, table.as_ptr() as u64]);
                let expected: Vec<u8> = numbers.flat_map(|number| &table[number * size..][..size]).copied().collect();
                assert_eq!(data[..16 * size], expected, "{generator:?}: {length} of {ty}, up to {most}");
            }
        }
    }
}

/// The address of an output that starts as a copy of an input.
fn cell(case: &mut Case, ty: Type) -> Value {
    let first = case.input(ty);
    case.output(first);
    case.b.offset_imm(case.b.params()[1], ((case.outputs.len() - 1) * STRIDE) as i64)
}

#[test]
fn unmasked_accesses_reach_the_right_bytes() {
    for (seed, (generator, lanes)) in (0..).zip(shapes(&[4, 8, 32])) {
        let mut case = Case::new(generator, seed);
        for ty in STORABLE.map(|ty| ty.with_lanes(lanes)).into_iter().filter(|&ty| can_move(generator, ty)) {
            let (table, data, scale) = (cell(&mut case, ty), case.input(ty), ty.lane().bytes() as u8);
            for index in [Scalar::I32, Scalar::I64] {
                let indices = case.input(ty.with_scalar(index));
                let indices = case.b.binary_imm(Binary::And, indices, i64::from(lanes) - 1);
                let gathered = case.emit(Op::Gather(GLOBAL, scale), ty, &[table, indices]);
                case.emit(Op::Scatter(GLOBAL, scale), Type::VOID, &[table, indices, data]);
                case.output(gathered);
            }
            if ty.bits() >= 32 {
                let pieces: Vec<Value> =
                    (0..ty.bytes() / 16).rev().map(|piece| case.b.offset_imm(table, (piece * 16).into())).collect();
                let loaded = case.emit(Op::LoadPieces(GLOBAL), ty, &pieces);
                case.emit(Op::StorePieces(GLOBAL), Type::VOID, &[&[data], &pieces[..]].concat());
                case.output(loaded);
            }
        }
        case.check(4);
    }
}

#[test]
fn streaming_stores_arrive() {
    for generator in runnable_generators() {
        let (mut case, mut fenced) = (Case::new(generator, 0), Fenced::new());
        let data = case.input(Type::I32.with_lanes(16));
        case.b.store(case.b.params()[1], data, Access { kind: AccessKind::Streaming, ..GLOBAL });
        let bytes: Vec<u8> = (1..=64).collect();
        call(
            &compile(case.b.finish(), generator).unwrap(),
            [bytes.as_ptr() as u64, fenced.bytes().as_mut_ptr() as u64],
        );
        assert_eq!(fenced.bytes()[..64], bytes);
    }
}

#[test]
fn atomics_give_the_old_value_and_leave_the_new() {
    use Binary::*;
    let on_integers =
        [Add, And, Or, Xor, SMin, UMin, SMax, UMax].map(Atomic::Update).into_iter().chain([Atomic::CompareExchange]);
    let on_floats = [FAdd, FLesser, FGreater].map(|op| [Type::F32, Type::F64].map(|ty| (Atomic::Update(op), ty)));
    let mut all: Vec<(Atomic, Type)> = on_integers.flat_map(|atomic| INTEGERS.map(|ty| (atomic, ty))).collect();
    all.extend(on_floats.into_iter().flatten().chain(STORABLE.map(|ty| (Atomic::Exchange, ty))));
    for generator in generators() {
        let mut case = Case::new(generator, 0);
        for (&(atomic, ty), used) in all.iter().flat_map(|each| [(each, false), (each, true)]) {
            let mut args = vec![cell(&mut case, ty), case.operand(ty)];
            args.extend((atomic == Atomic::CompareExchange).then(|| case.operand(ty)));
            let old = case.emit(Op::Atomic(atomic, Space::Global), ty, &args);
            if used {
                case.output(old);
            }
        }
        case.emit(Op::Fence, Type::VOID, &[]);
        case.check(30);
    }
}

#[test]
fn atomics_lose_no_update() {
    for generator in runnable_generators() {
        let mut case = Case::new(generator, 0);
        let (b, ones) = (&mut case.b, [(Binary::Add, Type::I64, 1), (Binary::FAdd, Type::F64, 1f64.to_bits())]);
        let [start, end, step] = [0, 50_000, 1].map(|number| b.int(Type::I32, number));
        b.for_range(start, end, step, |b, _| {
            for (counter, (op, ty, one)) in ones.into_iter().enumerate() {
                let args = [b.params()[counter], b.constant(ty, one)];
                b.emit(Op::Atomic(Atomic::Update(op), Space::Global), ty, &args);
            }
        });
        let (code, mut count, mut sum) = (compile(case.b.finish(), generator).unwrap(), 0u64, 0f64);
        let addresses = [&raw mut count as u64, &raw mut sum as u64];
        std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(|| call(&code, addresses))).map(|thread| thread.join().unwrap())
        });
        assert_eq!((count, sum), (200_000, 200_000.0));
    }
}

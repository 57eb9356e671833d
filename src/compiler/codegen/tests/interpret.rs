//! Runs a function one lane at a time, on real memory.

use cranelift_entity::SecondaryMap;

use crate::compiler::ir::{Atomic, Function, HostFunction, NoWrap, Op, Terminator, Type, Value, evaluate};

type Lanes = Vec<u64>;

fn read(ty: Type, address: u64) -> u64 {
    let mut bits = 0u64;
    // SAFETY: an active lane of a test's function reaches only what the test owns.
    unsafe { std::ptr::copy(address as *const u8, (&raw mut bits).cast(), ty.lane().bytes() as usize) };
    bits
}

fn write(ty: Type, address: u64, bits: u64) {
    // SAFETY: as for `read`.
    unsafe { std::ptr::copy((&raw const bits).cast(), address as *mut u8, ty.lane().bytes() as usize) };
}

/// Gives the last lanes of each value.
pub fn run(function: &Function, arguments: [u64; 2]) -> SecondaryMap<Value, Lanes> {
    let mut values = SecondaryMap::<Value, Lanes>::new();
    for (value, inst) in function.values.iter().filter(|(_, inst)| inst.op.is_constant()) {
        values[value] = (0..inst.ty.lanes.into()).map(|lane| function.lane_bits(value, lane).unwrap_or(0)).collect();
    }
    let (mut block, mut passed) = (Function::ENTRY, arguments.map(|argument| vec![argument]).to_vec());
    loop {
        function[block].params.iter().zip(passed).for_each(|(&param, lanes)| values[param] = lanes);
        function[block].insts.iter().for_each(|&value| values[value] = instruction(function, value, &values));
        let edge = match &function[block].terminator {
            Terminator::Unreachable | Terminator::Return(_) => return values,
            Terminator::Jump(edge) => edge,
            Terminator::Branch(condition, edges) => &edges[1 - values[*condition][0] as usize],
        };
        (block, passed) = (edge.target, edge.args.iter().map(|&arg| values[arg].clone()).collect());
    }
}

fn instruction(function: &Function, value: Value, values: &SecondaryMap<Value, Lanes>) -> Lanes {
    let (inst, ty) = (&function[value], function.ty(value));
    let args: Vec<&Lanes> = inst.args.iter().map(|&arg| &values[arg]).collect();
    let type_of = |arg: usize| function.ty(inst.args[arg]);
    let is_active = |lane: usize| function.mask(value).is_none_or(|mask| values[mask][lane] != 0);
    let address = |data: Type, lane: usize| {
        let size = data.lane().bytes() as usize;
        let (start, access, step) = match inst.op {
            Op::Load(access) | Op::Store(access) => (args[0][0], access, (lane * size) as i64),
            Op::Gather(access, scale) | Op::Scatter(access, scale) => {
                (args[0][0], access, type_of(1).signed(args[1][lane]).wrapping_mul(scale.into()))
            }
            Op::LoadPieces(access) => (args[lane * size / 16][0], access, (lane * size % 16) as i64),
            Op::StorePieces(access) => (args[1 + lane * size / 16][0], access, (lane * size % 16) as i64),
            _ => unreachable!(),
        };
        start.wrapping_add_signed(step + i64::from(access.offset))
    };
    let store = |arg: usize| {
        let active = args[arg].iter().enumerate().filter(|&(lane, _)| is_active(lane));
        active.for_each(|(lane, &bits)| write(type_of(arg), address(type_of(arg), lane), bits));
        0
    };
    let lane = |lane: usize| match inst.op {
        Op::Load(_) | Op::Gather(..) | Op::LoadPieces(_) if is_active(lane) => read(ty, address(ty, lane)),
        Op::Load(_) | Op::Gather(..) | Op::Fence => 0,
        Op::StorePieces(_) => store(0),
        Op::Store(_) => store(1),
        Op::Scatter(..) => store(2),
        Op::Atomic(atomic, _) => {
            let (old, operand) = (read(ty, args[0][0]), args[1][0]);
            let new = match atomic {
                Atomic::Exchange => operand,
                Atomic::CompareExchange => [old, args[2][0]][usize::from(old == operand)],
                Atomic::Update(op) => evaluate::lane(Op::Binary(op, NoWrap::NONE), ty, ty, &[operand, old]),
            };
            write(ty, args[0][0], new);
            old
        }
        Op::CallHost(host) => {
            // SAFETY: the builder took the address from such a function.
            let host = unsafe { std::mem::transmute::<usize, HostFunction>(host.address) };
            host(args[0][0], args[1][0], args[2][0], args[3][0])
        }
        Op::Splat => args[0][0],
        Op::Pack => args[lane][0],
        Op::Extract(lane) => args[0][usize::from(lane)],
        Op::Shuffle(list) => {
            let source = function.lists[list][lane] as usize;
            args[source / args[0].len()][source % args[0].len()]
        }
        Op::Permute => args[0][args[1][lane] as usize % args[0].len()],
        Op::Any => args[0].contains(&1).into(),
        Op::All => (!args[0].contains(&0)).into(),
        Op::MaskBits => args[0].iter().rev().fold(0, |bits, &bit| bits << 1 | bit),
        op => evaluate::lane(op, ty, type_of(0), &args.iter().map(|arg| arg[lane % arg.len()]).collect::<Lanes>()),
    };
    (0..ty.lanes.into()).map(lane).collect()
}

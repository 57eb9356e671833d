//! Scalar IR as Cranelift's IR.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as clif, AbiParam, AtomicRmwOp, BlockArg, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use half::f16;

use crate::compiler::ir::{
    Atomic, Binary, Block, Cast, Cfg, Condition, Edge, Function, Op, Scalar, Terminator, Type, Unary, Value,
};

const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

struct Translator<'a> {
    source: &'a Function,
    at: FuncCursor<'a>,
    values: SecondaryMap<Value, Option<clif::Value>>,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    host: clif::SigRef,
}

pub(super) fn translate(source: &Function, convention: CallConv) -> clif::Function {
    let signature = |params, results| clif::Signature {
        params: vec![AbiParam::new(types::I64); params],
        returns: vec![AbiParam::new(types::I64); results],
        call_conv: convention,
    };
    let mut target = clif::Function::with_name_signature(Default::default(), signature(source.params().len(), 0));
    let host = target.import_signature(signature(4, 1));
    let at = FuncCursor::new(&mut target);
    let mut this = Translator { source, at, values: SecondaryMap::new(), blocks: SecondaryMap::new(), host };
    let order = Cfg::new(source).order;
    for &block in &order {
        let new = this.at.func.dfg.make_block();
        this.at.func.layout.append_block(new);
        if source[block].cold && block != Function::ENTRY {
            this.at.func.layout.set_cold(new);
        }
        this.blocks[block] = Some(new);
        for &param in &source[block].params {
            this.values[param] = Some(this.at.func.dfg.append_block_param(new, type_of(source.ty(param))));
        }
    }
    for &block in &order {
        this.at.goto_bottom(this.blocks[block].expect("it is reachable"));
        for &value in &source[block].insts {
            this.values[value] = this.instruction(value);
        }
        this.terminator(&source[block].terminator);
    }
    target
}

fn type_of(ty: Type) -> clif::Type {
    match ty.scalar {
        Scalar::Void | Scalar::Bool | Scalar::I8 => types::I8,
        Scalar::I16 | Scalar::F16 => types::I16,
        Scalar::I32 => types::I32,
        Scalar::I64 => types::I64,
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
    }
}

extern "C" fn widen_half(bits: u64, _: u64, _: u64, _: u64) -> u64 {
    f16::from_bits(bits as u16).to_f32().to_bits().into()
}

extern "C" fn narrow_single(bits: u64, _: u64, _: u64, _: u64) -> u64 {
    f16::from_f32(f32::from_bits(bits as u32)).to_bits().into()
}

impl Translator<'_> {
    fn constant(&mut self, ty: Type, bits: u64) -> clif::Value {
        match ty.scalar {
            Scalar::F32 => self.at.ins().f32const(Ieee32::with_bits(bits as u32)),
            Scalar::F64 => self.at.ins().f64const(Ieee64::with_bits(bits)),
            _ => self.at.ins().iconst(type_of(ty), bits as i64),
        }
    }

    fn value(&mut self, value: Value) -> clif::Value {
        self.values[value].unwrap_or_else(|| self.constant(self.source.ty(value), self.source.bits(value).unwrap_or(0)))
    }

    fn edge(&mut self, edge: &Edge) -> (clif::Block, Vec<BlockArg>) {
        (
            self.blocks[edge.target].expect("it is reachable"),
            edge.args.iter().map(|&arg| self.value(arg).into()).collect(),
        )
    }

    fn terminator(&mut self, terminator: &Terminator) {
        match terminator {
            Terminator::Unreachable | Terminator::Return(_) => self.at.ins().return_(&[]),
            Terminator::Jump(edge) => {
                let (target, args) = self.edge(edge);
                self.at.ins().jump(target, &args)
            }
            Terminator::Branch(condition, [then, otherwise]) => {
                let (condition, then, otherwise) = (self.value(*condition), self.edge(then), self.edge(otherwise));
                self.at.ins().brif(condition, then.0, &then.1, otherwise.0, &otherwise.1)
            }
        };
    }

    fn instruction(&mut self, value: Value) -> Option<clif::Value> {
        let source = self.source;
        let (inst, ty) = (&source[value], source.ty(value));
        let args: Vec<clif::Value> = inst.args.iter().map(|&arg| self.value(arg)).collect();
        Some(match inst.op {
            Op::Unary(op) => {
                let (ins, a) = (self.at.ins(), args[0]);
                match op {
                    Unary::Abs => ins.iabs(a),
                    Unary::LeadingZeros => ins.clz(a),
                    Unary::TrailingZeros => ins.ctz(a),
                    Unary::CountOnes => ins.popcnt(a),
                    Unary::FNeg => ins.fneg(a),
                    Unary::FAbs => ins.fabs(a),
                    Unary::Sqrt => ins.sqrt(a),
                    Unary::Floor => ins.floor(a),
                    Unary::Ceil => ins.ceil(a),
                    Unary::Trunc => ins.trunc(a),
                    Unary::Nearest => ins.nearest(a),
                }
            }
            Op::Binary(op, _) => self.binary(op, ty, args[0], args[1]),
            Op::Compare(condition) => {
                let (ins, a, b) = (self.at.ins(), args[0], args[1]);
                match condition {
                    Condition::Eq => ins.icmp(IntCC::Equal, a, b),
                    Condition::Ne => ins.icmp(IntCC::NotEqual, a, b),
                    Condition::SLt => ins.icmp(IntCC::SignedLessThan, a, b),
                    Condition::SLe => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
                    Condition::ULt => ins.icmp(IntCC::UnsignedLessThan, a, b),
                    Condition::ULe => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
                    Condition::FEq => ins.fcmp(FloatCC::Equal, a, b),
                    Condition::FNe => ins.fcmp(FloatCC::NotEqual, a, b),
                    Condition::FLt => ins.fcmp(FloatCC::LessThan, a, b),
                    Condition::FLe => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
                    Condition::Unordered => ins.fcmp(FloatCC::Unordered, a, b),
                }
            }
            Op::Cast(cast) => self.cast(cast, source.ty(inst.args[0]), ty, args[0]),
            Op::Fma => self.at.ins().fma(args[0], args[1], args[2]),
            Op::Select => self.at.ins().select(args[0], args[1], args[2]),
            Op::Load(access) => self.at.ins().load(type_of(ty), MEMORY, args[0], access.offset),
            Op::Store(access) => {
                self.at.ins().store(MEMORY, args[1], args[0], access.offset);
                return None;
            }
            Op::Atomic(Atomic::CompareExchange, _) => self.at.ins().atomic_cas(MEMORY, args[0], args[1], args[2]),
            Op::Atomic(Atomic::Update(op), _) if ty.is_float() => self.update_float(op, ty, args[0], args[1]),
            Op::Atomic(atomic, _) => {
                let op = match atomic {
                    Atomic::Update(Binary::Add) => AtomicRmwOp::Add,
                    Atomic::Update(Binary::Sub) => AtomicRmwOp::Sub,
                    Atomic::Update(Binary::And) => AtomicRmwOp::And,
                    Atomic::Update(Binary::Or) => AtomicRmwOp::Or,
                    Atomic::Update(Binary::Xor) => AtomicRmwOp::Xor,
                    Atomic::Update(Binary::SMin) => AtomicRmwOp::Smin,
                    Atomic::Update(Binary::SMax) => AtomicRmwOp::Smax,
                    Atomic::Update(Binary::UMin) => AtomicRmwOp::Umin,
                    Atomic::Update(Binary::UMax) => AtomicRmwOp::Umax,
                    _ => AtomicRmwOp::Xchg,
                };
                let bits = self.bitcast(ty.as_int(), args[1]);
                let old = self.at.ins().atomic_rmw(type_of(ty.as_int()), MEMORY, op, args[0], bits);
                self.bitcast(ty, old)
            }
            Op::Fence => {
                self.at.ins().fence();
                return None;
            }
            Op::CallHost(host) => self.call(host.address, &args),
            op => unreachable!("{op:?} is not legal for Cranelift"),
        })
    }

    fn call(&mut self, address: usize, args: &[clif::Value]) -> clif::Value {
        let callee = self.constant(Type::I64, address as u64);
        let call = self.at.ins().call_indirect(self.host, callee, args);
        self.at.func.dfg.first_result(call)
    }

    fn bitcast(&mut self, to: Type, a: clif::Value) -> clif::Value {
        if self.at.func.dfg.value_type(a) == type_of(to) {
            return a;
        }
        self.at.ins().bitcast(type_of(to), MemFlagsData::new(), a)
    }

    fn update_float(&mut self, op: Binary, ty: Type, address: clif::Value, value: clif::Value) -> clif::Value {
        let [again, done] = [(); 2].map(|()| self.at.func.dfg.make_block());
        self.at.ins().jump(again, &[]);
        self.at.insert_block(again);
        let bits = self.at.ins().atomic_load(type_of(ty.as_int()), MEMORY, address);
        let old = self.bitcast(ty, bits);
        let new = self.binary(op, ty, value, old);
        let new = self.bitcast(ty.as_int(), new);
        let found = self.at.ins().atomic_cas(MEMORY, address, bits, new);
        let same = self.at.ins().icmp(IntCC::Equal, found, bits);
        self.at.ins().brif(same, done, &[], again, &[]);
        self.at.insert_block(done);
        old
    }

    fn binary(&mut self, op: Binary, ty: Type, a: clif::Value, mut b: clif::Value) -> clif::Value {
        if matches!(op, Binary::SDiv | Binary::SRem | Binary::UDiv | Binary::URem) {
            let [zero, one, least, minus_one] = [0, 1, ty.sign_bit(), ty.ones()].map(|bits| self.constant(ty, bits));
            let mut traps = self.at.ins().icmp(IntCC::Equal, b, zero);
            if matches!(op, Binary::SDiv | Binary::SRem) {
                let is_least = self.at.ins().icmp(IntCC::Equal, a, least);
                let is_minus_one = self.at.ins().icmp(IntCC::Equal, b, minus_one);
                let overflows = self.at.ins().band(is_least, is_minus_one);
                traps = self.at.ins().bor(traps, overflows);
            }
            b = self.at.ins().select(traps, one, b);
        }
        let ins = self.at.ins();
        match op {
            Binary::Add | Binary::Offset => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::SMulHigh => ins.smulhi(a, b),
            Binary::UMulHigh => ins.umulhi(a, b),
            Binary::SDiv => ins.sdiv(a, b),
            Binary::UDiv => ins.udiv(a, b),
            Binary::SRem => ins.srem(a, b),
            Binary::URem => ins.urem(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::SShr => ins.sshr(a, b),
            Binary::UShr => ins.ushr(a, b),
            Binary::RotateLeft => ins.rotl(a, b),
            Binary::SMin => ins.smin(a, b),
            Binary::UMin => ins.umin(a, b),
            Binary::SMax => ins.smax(a, b),
            Binary::UMax => ins.umax(a, b),
            Binary::FAdd => ins.fadd(a, b),
            Binary::FSub => ins.fsub(a, b),
            Binary::FMul => ins.fmul(a, b),
            Binary::FDiv => ins.fdiv(a, b),
            Binary::FLesser | Binary::FGreater => {
                let (low, high) = if op == Binary::FLesser { (a, b) } else { (b, a) };
                let first = ins.fcmp(FloatCC::LessThan, low, high);
                self.at.ins().select(first, a, b)
            }
        }
    }

    fn cast(&mut self, cast: Cast, from: Type, to: Type, a: clif::Value) -> clif::Value {
        let (ins, target) = (self.at.ins(), type_of(to));
        match cast {
            Cast::Bits => self.bitcast(to, a),
            Cast::Truncate => ins.ireduce(target, a),
            Cast::SignExtend if from.is_bool() => ins.bmask(target, a),
            Cast::ZeroExtend if to == Type::I8 => a,
            Cast::ZeroExtend => ins.uextend(target, a),
            Cast::SignExtend => ins.sextend(target, a),
            Cast::Float if from == Type::F16 || to == Type::F16 => {
                let bits = self.bitcast(from.as_int(), a);
                let bits = self.at.ins().uextend(types::I64, bits);
                let function = if to == Type::F16 { narrow_single } else { widen_half };
                let bits = self.call(function as usize, &[bits; 4]);
                let bits = self.at.ins().ireduce(type_of(to.as_int()), bits);
                self.bitcast(to, bits)
            }
            Cast::Float if to == Type::F64 => ins.fpromote(target, a),
            Cast::Float => ins.fdemote(target, a),
            Cast::SignedToFloat => ins.fcvt_from_sint(target, a),
            Cast::UnsignedToFloat => ins.fcvt_from_uint(target, a),
            Cast::FloatToSigned => {
                let saturated = ins.fcvt_to_sint_sat(target, a);
                let limit = self.constant(from, crate::compiler::ir::evaluate::float_bits(from, to.sign_bit() as f64));
                let fits = self.at.ins().fcmp(FloatCC::LessThan, a, limit);
                let least = self.constant(to, to.sign_bit());
                self.at.ins().select(fits, saturated, least)
            }
        }
    }
}

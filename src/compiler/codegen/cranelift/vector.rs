//! The vector operations that Cranelift spells differently from their scalar kin, or that have none.
//!
//! Several are written as the exact patterns that its back ends turn into one instruction.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};

use super::translate::{MEMORY, Translator, type_of};
use crate::compiler::ir::{Cast, Op, Scalar, Type, Value, evaluate};

/// Whether Cranelift's few x86-only instructions are at hand.
pub(super) const X86: bool = cfg!(target_arch = "x86_64");

impl Translator<'_> {
    pub(super) fn vector_constant(&mut self, ty: Type, lane: impl Fn(usize) -> u64) -> clif::Value {
        let size = type_of(ty).lane_type().bytes() as usize;
        let bits = |index: usize| {
            let bits = lane(index % usize::from(ty.lanes));
            if ty.is_bool() { bits.wrapping_neg() } else { bits }
        };
        let bytes: Vec<u8> = (0..16).map(|byte| bits(byte / size).to_le_bytes()[byte % size]).collect();
        let constant = self.at.func.dfg.constants.insert(bytes.into());
        self.at.ins().vconst(type_of(ty), constant)
    }

    /// The integer as which a short vector moves to and from memory.
    fn carrier(ty: Type) -> Option<Type> {
        Type::int(ty.bytes() * 8).filter(|_| ty.is_vector())
    }

    pub(super) fn load(&mut self, ty: Type, address: clif::Value, offset: i32) -> clif::Value {
        let Some(carrier) = Self::carrier(ty) else { return self.at.ins().load(type_of(ty), MEMORY, address, offset) };
        let bits = self.at.ins().load(type_of(carrier), MEMORY, address, offset);
        let vector = self.at.ins().scalar_to_vector(type_of(carrier.with_lanes(2)), bits);
        self.bitcast(type_of(ty), vector)
    }

    pub(super) fn store(&mut self, ty: Type, mut value: clif::Value, address: clif::Value, offset: i32) {
        if let Some(carrier) = Self::carrier(ty) {
            let vector = self.bitcast(type_of(carrier.with_lanes(2)), value);
            value = self.at.ins().extractlane(vector, 0);
        }
        self.at.ins().store(MEMORY, value, address, offset);
    }

    /// Lane `i` of the result is lane `source(i)` of `a` followed by `b`, counting in lanes of `to`.
    fn shuffle(&mut self, to: clif::Type, sources: [clif::Value; 2], source: impl Fn(usize) -> usize) -> clif::Value {
        let size = to.lane_type().bytes() as usize;
        let reach = if sources[0] == sources[1] { 16 } else { 32 };
        let bytes: Vec<u8> = (0..16).map(|byte| ((source(byte / size) * size + byte % size) % reach) as u8).collect();
        let pattern = self.at.func.dfg.immediates.push(bytes.into());
        let a = self.bitcast(types::I8X16, sources[0]);
        let b = if reach == 16 { a } else { self.bitcast(types::I8X16, sources[1]) };
        let shuffled = self.at.ins().shuffle(a, b, pattern);
        self.bitcast(to, shuffled)
    }

    pub(super) fn across_lanes(&mut self, value: Value, args: &[clif::Value]) -> clif::Value {
        let (source, to) = (self.source, type_of(self.source.ty(value)));
        match source[value].op {
            Op::Splat => self.at.ins().splat(to, args[0]),
            Op::Pack => {
                let first = self.at.ins().scalar_to_vector(to, args[0]);
                (1u8..)
                    .zip(&args[1..])
                    .fold(first, |vector, (index, &lane)| self.at.ins().insertlane(vector, lane, index))
            }
            Op::Extract(lane) => self.at.ins().extractlane(args[0], lane),
            Op::Shuffle(list) => self.shuffle(to, [args[0], args[1]], |lane| source.lists[list][lane] as usize),
            Op::Half(0) => args[0],
            Op::Half(_) => self.shuffle(to, [args[0]; 2], |lane| lane | 2),
            Op::Join => self.shuffle(to, [args[0], args[1]], |lane| lane + (lane & 2)),
            Op::Reinterpret => self.bitcast(to, args[0]),
            // On x86 the sign bits come in one instruction, where the general tests take three.
            Op::Any | Op::All if X86 => {
                let bits = self.at.ins().vhigh_bits(types::I32, args[0]);
                let full = (1 << source.ty(source[value].args[0]).lanes) - 1;
                match source[value].op {
                    Op::Any => self.at.ins().icmp_imm_u(clif::condcodes::IntCC::NotEqual, bits, 0),
                    _ => self.at.ins().icmp_imm_u(clif::condcodes::IntCC::Equal, bits, full),
                }
            }
            Op::Any => self.at.ins().vany_true(args[0]),
            Op::All => self.at.ins().vall_true(args[0]),
            Op::MaskBits => {
                let bits = self.at.ins().vhigh_bits(types::I32, args[0]);
                self.at.ins().uextend(to, bits)
            }
            op => unreachable!("{op:?} is not legal for Cranelift"),
        }
    }

    pub(super) fn cast_vector(&mut self, cast: Cast, arg: Value, to: Type) -> clif::Value {
        let (from, target, mut a) = (self.source.ty(arg), type_of(to), self.value(arg));
        match cast {
            Cast::Bits => self.bitcast(target, a),
            Cast::Truncate => self.shuffle(target, [a; 2], |lane| lane % 4 * (from.bits() / to.bits()) as usize),
            Cast::ZeroExtend | Cast::SignExtend if self.source[arg].op == Op::Half(1) => {
                let whole = self.value(self.source[arg].args[0]);
                if cast == Cast::SignExtend {
                    self.at.ins().swiden_high(whole)
                } else {
                    self.at.ins().uwiden_high(whole)
                }
            }
            Cast::ZeroExtend | Cast::SignExtend => (from.bits().ilog2()..to.bits().ilog2()).fold(a, |a, _| {
                if cast == Cast::SignExtend { self.at.ins().swiden_low(a) } else { self.at.ins().uwiden_low(a) }
            }),
            Cast::Float if to.scalar == Scalar::F64 => self.at.ins().fvpromote_low(a),
            Cast::Float => self.at.ins().fvdemote(a),
            Cast::SignedToFloat | Cast::UnsignedToFloat => {
                if to.scalar == Scalar::F64 {
                    a = self.at.ins().swiden_low(a);
                }
                self.at.ins().fcvt_from_sint(target, a)
            }
            Cast::FloatToSigned => {
                let integers = type_of(from.as_int());
                let converted = if X86 {
                    self.at.ins().x86_cvtt2dq(integers, a)
                } else {
                    let limit = to.sign_bit() as f64;
                    let [least, limit] = [-limit, limit].map(|x| self.constant(from, evaluate::float_bits(from, x)));
                    let fits = self.at.ins().fcmp(FloatCC::LessThan, a, limit);
                    let fits = self.bitcast(type_of(from), fits);
                    let bounded = self.at.ins().bitselect(fits, a, least);
                    self.at.ins().fcvt_to_sint_sat(integers, bounded)
                };
                if from.scalar == Scalar::F32 {
                    return converted;
                }
                let zero = self.constant(from.as_int(), 0);
                self.at.ins().snarrow(converted, zero)
            }
        }
    }
}

//! Values as operands: registers, constants, and loads and address arithmetic that fold into their user.

use iced_x86::{Code, OpKind};
use regalloc2::VReg;

use super::super::program::{Address, Arg, Base, Kind, Size, VECTOR_BYTES};
use super::{Selector, is_general};
use crate::compiler::ir::{AccessKind, Binary, Op, Value};

impl Selector<'_> {
    pub(super) fn root(&self, value: Value) -> Value {
        self.facts[value].alias.unwrap_or(value)
    }

    pub(super) fn size(&self, value: Value) -> Size {
        let ty = self.function.ty(value);
        match ty.bytes() {
            1 if is_general(ty) => Size::Byte,
            2 if is_general(ty) => Size::Word,
            8 if is_general(ty) => Size::Qword,
            _ if is_general(ty) => Size::Dword,
            1..=16 => Size::Xmm,
            64 => Size::Zmm,
            _ if ty.is_bool() && self.program.is_wide => Size::Mask,
            _ => Size::Ymm,
        }
    }

    /// A whole register of lanes of `bytes` bytes each.
    pub(super) fn vector_bytes(&self, bytes: usize, lane: impl Fn(usize) -> u64) -> [u8; VECTOR_BYTES] {
        let mut vector = [0; VECTOR_BYTES];
        for (index, chunk) in vector[..self.program.vector_bytes()].chunks_mut(bytes).enumerate() {
            chunk.copy_from_slice(&lane(index).to_le_bytes()[..bytes]);
        }
        vector
    }

    pub(super) fn temporary(&mut self, size: Size) -> VReg {
        self.program.new_register(size.class())
    }

    /// Pushes an instruction whose first operand is a new register, and gives that register.
    pub(super) fn compute(&mut self, code: Code, size: Size, inputs: &[Arg]) -> VReg {
        let result = self.temporary(size);
        self.push_into(code, Arg::Def(result, size), inputs);
        result
    }

    /// Pushes the instruction that defines a value.
    pub(super) fn define(&mut self, code: Code, value: Value, inputs: &[Arg]) {
        let result = Arg::Def(self.register(value), self.size(value));
        self.push_into(code, result, inputs);
    }

    pub(super) fn push_into(&mut self, code: Code, result: Arg, inputs: &[Arg]) {
        let mut args = [result; 4];
        args[1..=inputs.len()].copy_from_slice(inputs);
        self.push(code, &args[..=inputs.len()]);
    }

    /// The register of a value. A constant gets a new one for each run of uses, since the allocator would spill it.
    pub(super) fn register(&mut self, value: Value) -> VReg {
        let (root, size) = (self.root(value), self.size(self.root(value)));
        let (ty, home) = (self.function.ty(root), self.facts[root].home);
        if let Some(preheader) = self.preheader.filter(|&preheader| home.is_some_and(|home| home != preheader))
            && is_general(ty)
            && !self.is_in_loop(root)
        {
            let known = self.copied[preheader].iter().find(|copied| copied.0 == root).map(|copied| copied.1);
            return known.unwrap_or_else(|| {
                let copy = self.temporary(size);
                self.copied[preheader].push((root, copy));
                copy
            });
        }
        if let Some(register) = self.facts[root].register {
            return register;
        }
        match self.function.bits(root) {
            Some(bits) if is_general(ty) => self.integer(bits),
            _ if self.function[root].op.is_constant() => self.pending_register(root).unwrap_or_else(|| {
                let register = self.temporary(size);
                if self.earlier_uses(root) > 0 {
                    self.pending.push((root, register));
                } else {
                    self.load_constant(register, root);
                }
                register
            }),
            _ => {
                let register = self.temporary(size);
                *self.facts[root].register.insert(register)
            }
        }
    }

    /// It leaves the flags alone.
    pub(super) fn integer(&mut self, bits: u64) -> VReg {
        let (code, size, kind) = match (u32::try_from(bits), i32::try_from(bits as i64)) {
            (Ok(_), _) => (Code::Mov_r32_imm32, Size::Dword, OpKind::Immediate32),
            (_, Ok(_)) => (Code::Mov_rm64_imm32, Size::Qword, OpKind::Immediate32to64),
            _ => (Code::Mov_r64_imm64, Size::Qword, OpKind::Immediate64),
        };
        self.compute(code, size, &[Arg::Immediate(kind, bits as i64)])
    }

    /// How many of the few instructions ahead of the one in hand take this constant.
    fn earlier_uses(&self, constant: Value) -> usize {
        self.earlier.iter().rev().take(4).filter(|&&value| self.function[value].args.contains(&constant)).count()
    }

    fn pending_register(&self, constant: Value) -> Option<VReg> {
        self.pending.iter().find(|pending| pending.0 == constant).map(|pending| pending.1)
    }

    /// Loads the constants whose run of uses starts here.
    pub(super) fn load_pending(&mut self) {
        for index in (0..self.pending.len()).rev() {
            if self.earlier_uses(self.pending[index].0) == 0 {
                let (constant, register) = self.pending.swap_remove(index);
                self.load_constant(register, constant);
            }
        }
    }

    pub(super) fn clear(&mut self, register: VReg) {
        self.program.push(Kind::Fill(self.form_of(Code::VEX_Vpxor_xmm_xmm_xmmm128)), &[Arg::Def(register, Size::Xmm)]);
    }

    fn load_constant(&mut self, register: VReg, constant: Value) {
        let (whole, ty) = (self.program.whole(), self.function.ty(constant));
        let result = Arg::Def(register, whole);
        match self.function.bits(constant) {
            _ if self.size(constant) == Size::Mask => {
                let function = self.function;
                self.load_mask(register, |lane| function.lane_bits(constant, lane % usize::from(ty.lanes)) == Some(1));
            }
            Some(0) => self.clear(register),
            Some(bits) if bits == ty.ones() && !self.program.is_wide => {
                self.program.push(Kind::Fill(Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256), &[result])
            }
            _ => {
                let source = self.constant_source(self.constant_bytes(constant), whole);
                self.push(Code::VEX_Vmovups_ymm_ymmm256, &[result, source]);
            }
        }
    }

    fn constant_bytes(&self, constant: Value) -> [u8; VECTOR_BYTES] {
        let (ty, lanes) = (self.function.ty(constant), usize::from(self.function.ty(constant).lanes));
        let bits = |lane: usize| self.function.lane_bits(constant, lane % lanes).expect("it is a constant");
        if ty.is_bool() {
            self.vector_bytes(self.program.vector_bytes() / lanes, |lane| bits(lane).wrapping_neg())
        } else {
            self.vector_bytes(ty.lane().bytes() as usize, bits)
        }
    }

    pub(super) fn pool_entry(&mut self, bytes: [u8; VECTOR_BYTES]) -> u32 {
        *self.pool.entry(bytes).or_insert_with(|| {
            let offset = self.program.pool.len() as u32;
            self.program.pool.extend_from_slice(&bytes[..self.program.vector_bytes()]);
            offset
        })
    }

    pub(super) fn constant_register(&mut self, bytes: [u8; VECTOR_BYTES]) -> VReg {
        let source = self.constant_source(bytes, self.program.whole());
        self.compute(Code::VEX_Vmovups_ymm_ymmm256, self.program.whole(), &[source])
    }

    pub(super) fn constant_source(&mut self, bytes: [u8; VECTOR_BYTES], size: Size) -> Arg {
        let entry = self.pool_entry(bytes);
        let Some(preheader) = self.preheader else { return Arg::Pool(entry) };
        let known = self.hoisted[preheader].iter().find(|hoisted| hoisted.0 == entry).map(|hoisted| hoisted.1);
        let register = known.unwrap_or_else(|| {
            let register = self.temporary(size);
            self.hoisted[preheader].push((entry, register));
            register
        });
        Arg::Hoisted(register, size, entry)
    }

    /// An operand that must be a register.
    pub(super) fn input(&mut self, value: Value) -> Arg {
        Arg::Use(self.register(value), self.size(value))
    }

    /// An operand that may be in memory.
    pub(super) fn source(&mut self, value: Value) -> Arg {
        let root = self.root(value);
        if let Some(address) = self.folded_load(value) {
            address
        } else if self.function[root].op.is_constant() && !is_general(self.function.ty(root)) {
            // Two loads a cycle cannot feed four arithmetic units, so a run of uses shares one.
            if self.pending_register(root).is_some() || self.preheader.is_none() && self.earlier_uses(root) >= 3 {
                return self.input(value);
            }
            self.constant_source(self.constant_bytes(root), self.size(value))
        } else {
            Arg::Any(self.register(value), self.size(value))
        }
    }

    /// Whether the instruction in hand can do the load that gives this value.
    pub(super) fn is_foldable(&self, value: Value) -> bool {
        let (load, facts) = (&self.function[self.root(value)], self.facts[self.root(value)]);
        matches!(load.op, Op::Load(access) if access.kind != AccessKind::Volatile)
            && (load.args.len(), facts.uses, facts.epoch) == (1, 1, self.epoch)
            && facts.register.is_none()
            && load.ty.bytes() >= self.function.ty(value).bytes()
    }

    pub(super) fn folded_load(&mut self, value: Value) -> Option<Arg> {
        let load = &self.function[self.root(value)];
        let Op::Load(access) = load.op else { return None };
        self.is_foldable(value).then(|| Arg::Memory(self.address(load.args[0], access.offset)))
    }

    /// Orders values by how much is gained by making them the operand that may be in memory. Of two
    /// in registers, the older is the likelier to be spilled.
    pub(super) fn memory_rank(&self, value: Value) -> impl Ord + use<> {
        let root = self.root(value);
        (self.is_foldable(value), self.function[root].op.is_constant(), !self.is_in_loop(root), std::cmp::Reverse(root))
    }

    /// The arguments of a commutative operation, with the one for memory last.
    pub(super) fn commute(&self, a: Value, b: Value) -> (Value, Value) {
        if self.memory_rank(a) > self.memory_rank(b) { (b, a) } else { (a, b) }
    }

    /// Whether the value is made in the same innermost loop as the instruction in hand.
    fn is_in_loop(&self, value: Value) -> bool {
        self.facts[value].home.is_some_and(|home| self.cfg.innermost(home) == self.cfg.innermost(self.block))
    }

    /// Whether the instruction in hand may overwrite the value without a copy.
    pub(super) fn dies_here(&self, value: Value) -> bool {
        let root = self.root(value);
        self.facts[root].register.is_none() && self.is_in_loop(root)
    }

    /// Whether the value is made in the block in hand, so that making it again lengthens no live range by much.
    pub(super) fn is_local(&self, value: Value) -> bool {
        self.facts[value].home == Some(self.block)
    }

    /// Whether the value is made in this block for the instruction in hand alone.
    pub(super) fn is_private(&self, value: Value) -> bool {
        self.is_local(value) && self.facts[value].uses == 1
    }

    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        self.function.signed(value)?.try_into().ok()
    }

    /// The arguments of a value that is the result of `op`.
    pub(super) fn operands_of(&self, value: Value, op: Binary) -> Option<(Value, Value)> {
        let inst = &self.function[value];
        matches!(inst.op, Op::Binary(found, _) if found == op).then(|| (inst.args[0], inst.args[1]))
    }

    /// The argument of a `not`.
    pub(super) fn inverse_of(&self, value: Value) -> Option<Value> {
        let (a, b) = self.operands_of(self.root(value), Binary::Xor)?;
        (self.function.bits(b) == Some(self.function.ty(b).ones())).then_some(a)
    }

    /// Moves the constants that are added to a term of an address into its displacement.
    fn peel(&self, mut term: Value, scale: i32, displacement: &mut i32, shared: bool) -> Value {
        // Chains are short once folded. The bound keeps the work linear where they are not.
        for _ in 0..4 {
            let Some((rest, constant)) = self.operands_of(term, Binary::Add) else { break };
            let sum =
                self.immediate(constant).and_then(|constant| constant.checked_mul(scale)?.checked_add(*displacement));
            let Some(sum) = sum.filter(|_| shared || self.facts[term].uses == 1) else { break };
            (term, *displacement) = (rest, sum);
        }
        term
    }

    fn scaled(&self, term: Value) -> Option<(Value, u8)> {
        let (index, shift) = self.operands_of(term, Binary::Shl)?;
        self.function.bits(shift).filter(|&shift| shift <= 3).map(|shift| (index, 1 << shift))
    }

    pub(super) fn base(&mut self, value: Value) -> Base {
        if self.function[value].op == Op::Scratch { Base::Scratch } else { Base::Register(self.register(value)) }
    }

    /// The sum of two values as an address. If `shared`, it takes in additions that have other users too.
    pub(super) fn sum(&mut self, a: Value, b: Value, mut displacement: i32, shared: bool) -> Address {
        let [a, b] = [a, b].map(|term| self.peel(term, 1, &mut displacement, shared));
        if let Some(displacement) = self.immediate(b).and_then(|constant| constant.checked_add(displacement)) {
            return match self.operands_of(a, Binary::Add).filter(|_| self.facts[a].uses == 1 && self.is_local(a)) {
                Some((a, b)) if self.function.bits(b).is_none() => self.sum(a, b, displacement, shared),
                _ => Address { base: self.base(a), index: None, scale: 1, displacement },
            };
        }
        let (base, index) = if self.scaled(b).is_none() && self.scaled(a).is_some() { (b, a) } else { (a, b) };
        let (index, scale) = self.scaled(index).filter(|_| self.is_in_loop(index)).unwrap_or((index, 1));
        let index = self.peel(index, scale.into(), &mut displacement, shared);
        Address { base: self.base(base), index: Some((self.register(index), Size::Qword)), scale, displacement }
    }

    pub(super) fn address(&mut self, address: Value, mut displacement: i32) -> Address {
        let address = self.peel(address, 1, &mut displacement, true);
        // A sum that is made outside the loop holds one register, where its terms would hold two.
        match self.operands_of(address, Binary::Add).filter(|_| self.is_in_loop(address)) {
            Some((a, b)) => self.sum(a, b, displacement, true),
            None => Address { base: self.base(address), index: None, scale: 1, displacement },
        }
    }
}

//! Widens loads and stores, by the cheapest way that the shape of their address allows.

use super::shapes::Stride;
use super::widen::Widener;
use crate::compiler::ir::{
    Access, AccessKind, Binary, Builder, Cast, Condition, Edge, Op, Scalar, Space, Type, Unary, Value, Values,
};
use crate::compiler::optimize::offsets_of;
use crate::compiler::optimize::slots::accessed_type;

/// A source address in one row, with the access's displacement.
#[derive(Clone, Copy)]
struct Site {
    address: Value,
    row: u8,
    access: Access,
    stride: Stride,
    /// The first lane's address, if there is a stride.
    first: Value,
    mask: Option<Value>,
}

impl Widener<'_> {
    pub(super) fn access(&mut self, value: Value) {
        let (source, record) = (self.source, self.records.of(value).cloned());
        let fields = match &record {
            Some(record) if record.leader != value => return,
            Some(record) => &record.fields[..],
            None => std::slice::from_ref(&value),
        };
        let (inst, ty) = (&source[fields[0]], accessed_type(source, fields[0]));
        let (address, mask) = (inst.args[0], self.mask(value));
        let (access, stride) = (inst.op.access().expect("it is an access"), self.shapes.get(address).lane);
        let is_load = matches!(inst.op, Op::Load(_));
        let mut operands = fields.iter().flat_map(|&field| &source[field].args[..if is_load { 1 } else { 2 }]);
        let is_same_row = operands.all(|&arg| self.shapes.get(arg).row == Some(0));
        for row in 0..if is_same_row { 1 } else { self.tile.rows } {
            let site = Site { address, row, access, stride, first: self.first(address, row), mask };
            let bytes = i64::from(ty.bytes()) * fields.len() as i64;
            if is_load {
                let loaded = self.guessing_stride(site, bytes, |this, site| match fields.len() {
                    1 => Values::from_slice(&[this.load(site, ty)]),
                    count => this.load_record(site, ty, count),
                });
                for (&field, part) in fields.iter().zip(loaded) {
                    let part = self.b.cast(Cast::Bits, source.ty(field), part);
                    self.define(field, part);
                }
            } else if stride == Some(0) {
                let stored = self.last_lane(inst.args[1], site);
                self.b.store(site.first, stored, access);
            } else {
                let parts: Values = fields.iter().map(|&field| self.vector(source[field].args[1], row)).collect();
                let parts: Values = parts.iter().map(|&part| self.b.cast(Cast::Bits, ty, part)).collect();
                self.guessing_stride(site, bytes, |this, site| {
                    if let [only] = parts[..] {
                        this.store(site, only)
                    } else {
                        this.store_record(site, &parts)
                    }
                    Values::new()
                });
            }
        }
    }

    /// Makes an access of `bytes` in each lane. If the lanes are likely to lie side by side, tests that first.
    fn guessing_stride(&mut self, site: Site, bytes: i64, make: impl Fn(&mut Self, Site) -> Values) -> Values {
        if site.stride.is_some() || self.shapes.get(site.address).likely != Some(bytes) || bytes > 8 {
            return make(self, site);
        }
        let (_, indices, scale) = self.indexed(site);
        let (ty, lowest) = (self.b.ty(indices), self.b.extract(indices, 0));
        let steps = self.b.lanes(ty, |lane| lane as u64 * bytes as u64 / u64::from(scale));
        let expected = self.b.splat(lowest, ty.lanes);
        let expected = self.b.binary(Binary::Add, expected, steps);
        let mut fits = self.b.compare(Condition::Eq, indices, expected);
        if let Some(mask) = site.mask {
            let inactive = self.b.not(mask);
            fits = self.b.binary(Binary::Or, fits, inactive);
        }
        let fits = self.b.emit(Op::All, Type::BOOL, &[fits]);
        let dense = Site { stride: Some(bytes), first: self.lane_address(site, 0), ..site };
        let (scope, [near, far, join]) = (self.b.scope(), [(); 3].map(|()| self.b.new_block()));
        self.b.branch(fits, near, far);
        self.b[far].cold = true;
        for (block, site) in [(near, dense), (far, site)] {
            self.b.switch_within(block, scope);
            let args = make(self, site);
            for &arg in args.iter().filter(|_| block == near) {
                let ty = self.b.ty(arg);
                self.b.add_param(join, ty);
            }
            self.b.jump(Edge { target: join, args });
        }
        self.b.switch_within(join, scope);
        Values::from_slice(&self.b[join].params)
    }

    /// The value in the last active lane.
    fn last_lane(&mut self, value: Value, site: Site) -> Value {
        let first = self.first(value, site.row);
        if self.shapes.get(value).lane == Some(0) {
            return first;
        }
        let vector = self.vector(value, site.row);
        let Some(mask) = site.mask else { return self.b.extract(vector, self.tile.lanes - 1) };
        let active = self.b.emit(Op::MaskBits, Type::I64, &[mask]);
        let above = self.b.unary(Unary::LeadingZeros, active);
        let lane = self.b.binary_imm(Binary::Xor, above, 63);
        let lane = self.b.cast(Cast::Truncate, Type::I32, lane);
        let lanes = self.b.splat(lane, self.tile.lanes);
        let moved = self.b.emit(Op::Permute, self.b.ty(vector), &[vector, lanes]);
        self.b.extract(moved, 0)
    }

    fn masked(&mut self, op: Op, ty: Type, args: &[Value], mask: Option<Value>) -> Value {
        let args: Values = args.iter().copied().chain(mask).collect();
        self.b.emit(op, ty, &args)
    }

    fn reversed(&mut self, vector: Value) -> Value {
        let last = self.tile.lanes as usize - 1;
        self.moved_lanes(vector, |lane| last - lane)
    }

    /// Lane `i` of the result is lane `source(i)` of the vector, which may be a mask.
    pub(super) fn moved_lanes(&mut self, vector: Value, source: impl Fn(usize) -> usize) -> Value {
        if !self.b.ty(vector).is_bool() {
            return self.b.shuffle(vector, vector, source);
        }
        let numbers = self.b.cast(Cast::SignExtend, Type::I32, vector);
        let moved = self.b.shuffle(numbers, numbers, source);
        self.b.compare_imm(Condition::SLt, moved, 0)
    }

    /// Gives a scalar if the address is the same in every lane.
    fn load(&mut self, site: Site, ty: Type) -> Value {
        let (size, wide) = (i64::from(ty.bytes()), ty.with_lanes(self.tile.lanes));
        // The arena is padded, so a vector with one lane in it can be read whole.
        let is_padded = matches!(site.access.space, Space::Local | Space::Private) && self.is_in_arena(site.address);
        let mask = site.mask.filter(|_| !is_padded);
        let first = site.first;
        match site.stride {
            Some(0) => self.b.load(ty, first, site.access),
            Some(stride) if stride == size => self.masked(Op::Load(site.access), wide, &[first], mask),
            Some(stride) if stride == -size => {
                let (lowest, mask) =
                    (self.lane_address(site, self.tile.lanes - 1), mask.map(|mask| self.reversed(mask)));
                let loaded = self.masked(Op::Load(site.access), wide, &[lowest], mask);
                self.reversed(loaded)
            }
            // The second vector starts one element early, so as not to read past the last lane's.
            Some(stride) if stride == 2 * size && mask.is_none() => {
                let lanes = wide.lanes as usize;
                let second = site.access.at(site.access.offset + size as i32 * (lanes as i32 - 1));
                let [low, high] = [site.access, second].map(|access| self.b.load(wide, first, access));
                self.b.shuffle(low, high, |lane| 2 * lane + usize::from(2 * lane >= lanes))
            }
            Some(stride)
                if site.mask.is_none()
                    || (is_padded && stride.abs() * i64::from(self.tile.lanes) <= super::ARENA_PADDING as i64) =>
            {
                let load = |lane| {
                    let address = self.lane_address(site, lane);
                    self.b.load(ty, address, site.access)
                };
                let lanes: Values = (0..wide.lanes).map(load).collect();
                self.b.pack(&lanes)
            }
            _ if let Some((first, order)) = self.exchanged(site, size).filter(|_| site.mask.is_none() || is_padded) => {
                let loaded = self.b.load(wide, first, site.access);
                self.b.emit(Op::Permute, wide, &[loaded, order])
            }
            _ => {
                let (base, indices, scale) = self.indexed(site);
                self.masked(Op::Gather(site.access, scale), wide, &[base, indices], site.mask)
            }
        }
    }

    /// For an index `id ^ k`, which keeps the lanes together: the lowest address, and each lane's place from it.
    fn exchanged(&mut self, site: Site, size: i64) -> Option<(Value, Value)> {
        let (key, lanes) = (self.shapes.exchange(self.source, site.address, size)?, self.tile.lanes);
        let key = self.first(key, site.row);
        let key = self.b.cast(Cast::Truncate, Type::I32, key);
        let (keys, counts) = (self.b.splat(key, lanes), self.b.lanes(Type::I32.with_lanes(lanes), |lane| lane as u64));
        let within = self.b.binary_imm(Binary::And, key, i64::from(lanes) - 1);
        let within = self.b.cast(Cast::ZeroExtend, Type::I64, within);
        let (back, first) = (self.b.binary_imm(Binary::Mul, within, -size), self.first_lane(site.address, site.row));
        Some((self.b.offset(first?, back), self.b.binary(Binary::Xor, counts, keys)))
    }

    /// Computes a value's first lane alone, if that takes no load.
    fn first_lane(&mut self, value: Value, row: u8) -> Option<Value> {
        let inst = &self.source[value];
        if self.shapes.get(value).lane.is_some() {
            return Some(self.first(value, row));
        }
        let args = inst
            .args
            .iter()
            .map(|&arg| inst.op.is_pure().then(|| self.first_lane(arg, row))?)
            .collect::<Option<Values>>()?;
        inst.op.is_pure().then(|| self.place.scalar(self.b, inst.op, inst.ty, &args))
    }

    fn is_in_arena(&self, address: Value) -> bool {
        let base = offsets_of(self.source, address).0;
        matches!(self.source[base].op, Op::GlobalAddress(_))
    }

    fn store(&mut self, site: Site, vector: Value) {
        let size = i64::from(self.b.ty(vector).lane().bytes());
        let first = site.first;
        let access = if site.access.kind == AccessKind::Streaming {
            Access { kind: AccessKind::Plain, ..site.access }
        } else {
            site.access
        };
        match site.stride {
            Some(stride) if stride == size && site.access.kind == AccessKind::Streaming && site.mask.is_none() => {
                let start = self.b.binary_imm(Binary::Add, first, access.offset.into());
                let misfit = self.b.binary_imm(Binary::And, start, 31);
                let is_aligned = self.b.compare_imm(Condition::Eq, misfit, 0);
                let [streamed, plain] = [site.access, access].map(|access| {
                    move |b: &mut Builder| {
                        b.store(first, vector, access);
                        Values::new()
                    }
                });
                self.b.if_else(is_aligned, streamed, plain);
            }
            Some(stride) if stride == size => {
                _ = self.masked(Op::Store(access), Type::VOID, &[first, vector], site.mask)
            }
            Some(stride) if stride == -size => {
                let (lowest, mask) =
                    (self.lane_address(site, self.tile.lanes - 1), site.mask.map(|mask| self.reversed(mask)));
                let vector = self.reversed(vector);
                self.masked(Op::Store(access), Type::VOID, &[lowest, vector], mask);
            }
            Some(_) if site.mask.is_none() => {
                for lane in 0..self.tile.lanes {
                    let (address, part) = (self.lane_address(site, lane), self.b.extract(vector, lane));
                    self.b.store(address, part, access);
                }
            }
            _ => {
                let (base, indices, scale) = self.indexed(site);
                self.masked(Op::Scatter(access, scale), Type::VOID, &[base, indices, vector], site.mask);
            }
        }
    }

    fn lane_address(&mut self, site: Site, lane: u8) -> Value {
        if let Some(stride) = site.stride {
            return self.b.offset_imm(site.first, stride.wrapping_mul(lane.into()));
        }
        let (base, indices, scale) = self.indexed(site);
        let index = self.b.extract(indices, lane);
        let index = self.b.resize(Type::I64, index, true);
        let offset = self.b.binary_imm(Binary::Mul, index, scale.into());
        self.b.offset(base, offset)
    }

    /// An address as one scalar base, a vector of signed indices, and their scale. The indices have 32
    /// bits if they can.
    fn indexed(&mut self, site: Site) -> (Value, Value, u8) {
        let (source, lanes) = (self.source, self.tile.lanes);
        if let Some(stride) = site.stride.filter(|stride| stride.unsigned_abs() < 1 << 24) {
            let steps = self.b.lanes(Type::I32.with_lanes(lanes), |lane| (stride * lane as i64) as u64);
            return (site.first, steps, 1);
        }
        let (root, mut offsets) = offsets_of(source, site.address);
        offsets.push(root);
        let (fixed, varying): (Vec<Value>, Vec<Value>) =
            offsets.into_iter().rev().partition(|&part| self.shapes.get(part).lane == Some(0));
        let mut base = self.b.int(Type::PTR, 0);
        for part in fixed {
            let part = self.first(part, site.row);
            let part = self.b.resize(Type::I64, part, true);
            base = if self.b.bits(base) == Some(0) { part } else { self.b.offset(base, part) };
        }
        if let [only] = varying[..] {
            let (scaled, count) = source
                .as_binary_imm(only, Binary::Shl)
                .filter(|_| source.ty(only) == Type::I64)
                .filter(|(_, count)| *count <= 3)
                .unwrap_or((only, 0));
            let fits = |&(narrow, signed): &(Value, bool)| signed || source.ty(narrow).bits() < 32;
            let Some((narrow, signed)) = source.as_extension(scaled).filter(fits) else {
                return (base, self.vector(scaled, site.row), 1 << count);
            };
            let indices = self.vector(narrow, site.row);
            return (base, self.b.resize(Type::I32, indices, signed), 1 << count);
        }
        let mut total = self.b.int(Type::I64.with_lanes(lanes), 0);
        for part in varying {
            let part = self.vector(part, site.row);
            let part = self.b.resize(Type::I64, part, true);
            total = self.b.binary(Binary::Add, total, part);
        }
        (base, total, 1)
    }

    /// The two vectors that hold pairs of fields side by side, each with its site.
    fn halves(&mut self, site: Site) -> [Site; 2] {
        let lanes = self.tile.lanes as usize;
        [0, 1].map(|half| Site {
            access: site.access.at(site.access.offset + (4 * half * lanes) as i32),
            stride: Some(4),
            mask: site.mask.map(|mask| self.moved_lanes(mask, |lane| (half * lanes + lane) / 2)),
            ..site
        })
    }

    /// The addresses of the records that go into the vector numbered `first` of `count`.
    fn pieces(&mut self, site: Site, first: u8, count: usize) -> Values {
        (first..self.tile.lanes).step_by(count).map(|lane| self.lane_address(site, lane)).collect()
    }

    fn load_record(&mut self, site: Site, ty: Type, count: usize) -> Values {
        if ty.bits() < 32 {
            let whole = self.load(site, Type::I32);
            let field = |number: i64| {
                let shifted = self.b.binary_imm(Binary::UShr, whole, number * i64::from(ty.bits()));
                self.b.cast(Cast::Truncate, ty.as_int(), shifted)
            };
            return (0..count as i64).map(field).collect();
        }
        if ty.bytes() as usize * count == 8 && site.stride.is_none() {
            return [0, 4]
                .map(|field| self.load(Site { access: site.access.at(site.access.offset + field), ..site }, ty))
                .into_iter()
                .collect();
        }
        if ty.bytes() as usize * count == 8 {
            let halves = self.halves(site).map(|half| {
                self.masked(Op::Load(half.access), ty.with_lanes(self.tile.lanes), &[half.first], half.mask)
            });
            return (0..2).map(|field| self.b.shuffle(halves[0], halves[1], |lane| 2 * lane + field)).collect();
        }
        let load = |first: u8| {
            let addresses = self.pieces(site, first, count);
            self.b.emit(Op::LoadPieces(site.access), ty.with_lanes(self.tile.lanes), &addresses)
        };
        let vectors: Values = (0..count as u8).map(load).collect();
        transpose_pieces(self.b, &vectors)
    }

    fn store_record(&mut self, site: Site, fields: &[Value]) {
        let (ty, lanes) = (self.b.ty(fields[0]), self.tile.lanes as usize);
        if ty.bits() < 32 {
            let mut whole = self.b.int(ty.with_scalar(Scalar::I32), 0);
            for (number, &field) in (0..).zip(fields) {
                let bits = self.b.cast(Cast::Bits, ty.as_int(), field);
                let widened = self.b.cast(Cast::ZeroExtend, Type::I32, bits);
                let shifted = self.b.binary_imm(Binary::Shl, widened, number * i64::from(ty.bits()));
                whole = self.b.binary(Binary::Or, whole, shifted);
            }
            return self.store(site, whole);
        }
        if ty.lane().bytes() as usize * fields.len() == 8 && site.stride.is_none() {
            return (0..2).for_each(|field| {
                self.store(
                    Site { access: site.access.at(site.access.offset + 4 * field as i32), ..site },
                    fields[field],
                )
            });
        }
        if ty.lane().bytes() as usize * fields.len() == 8 {
            for (number, half) in self.halves(site).into_iter().enumerate() {
                let paired =
                    self.b.shuffle(fields[0], fields[1], |lane| lane % 2 * lanes + (number * lanes + lane) / 2);
                self.store(half, paired);
            }
            return;
        }
        for (first, vector) in (0..).zip(transpose_pieces(self.b, fields)) {
            let mut args = self.pieces(site, first, fields.len());
            args.insert(0, vector);
            self.b.emit(Op::StorePieces(Access { kind: AccessKind::Plain, ..site.access }), Type::VOID, &args);
        }
    }
}

/// Transposes the square that each 16-byte piece of two or four vectors makes. It is its own inverse.
fn transpose_pieces(b: &mut Builder, vectors: &[Value]) -> Values {
    let (side, lanes) = (vectors.len(), b.ty(vectors[0]).lanes as usize);
    // Alternates runs of `run` lanes from the low or the high half of each piece of two vectors.
    let mut zip = |x: Value, y: Value, run: usize| {
        [0, side / 2].map(|half| {
            b.shuffle(x, y, |lane| {
                let within = lane % side;
                within / run % 2 * lanes + (lane - within) + half + within / (2 * run) * run + within % run
            })
        })
    };
    let low = zip(vectors[0], vectors[1], 1);
    if side == 2 {
        return Values::from_slice(&low);
    }
    let high = zip(vectors[2], vectors[3], 1);
    zip(low[0], high[0], 2).into_iter().chain(zip(low[1], high[1], 2)).collect()
}

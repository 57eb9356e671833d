//! Shuffles with a fixed pattern.
//!
//! Patterns are matched as eight 32-bit lanes. On Zen 3, moving lanes within the 128-bit halves takes one
//! cycle, moving whole halves takes three, and anything else six or more, so they are tried in that order.
//! AVX-512 does any pattern in one instruction, so there only those that need no table are looked for.

use std::array::from_fn;

use iced_x86::Code::{self, *};
use regalloc2::VReg;

use super::super::program::{Arg, Size};
use super::Selector;
use crate::compiler::ir::{Op, Value};

/// For each lane of the result, a lane of the first source, or from 8 on of the second. `None` takes anything.
#[derive(Clone, Copy)]
struct Pattern {
    lanes: [Option<usize>; 8],
    /// Whether each source is the same in all its lanes.
    uniform: [bool; 2],
}

/// The lane of the same half as `lane`, at `place` within it.
fn beside(lane: usize, place: usize) -> usize {
    lane & 4 | place
}

/// Four 2-bit fields.
fn fields(field: [usize; 4]) -> Arg {
    Arg::byte(field.iter().rev().fold(0, |byte, &field| byte << 2 | field as u8 & 3))
}

impl Pattern {
    fn is(&self, expected: impl Fn(usize) -> usize) -> bool {
        let agree =
            |found: usize, expected: usize| found == expected || found / 8 == expected / 8 && self.uniform[found / 8];
        (0..8).all(|lane| self.lanes[lane].is_none_or(|found| agree(found, expected(lane))))
    }

    /// The source of the first of these lanes that matters.
    fn first(&self, lanes: impl IntoIterator<Item = usize>) -> usize {
        lanes.into_iter().find_map(|lane| self.lanes[lane]).unwrap_or(0)
    }

    fn swapped(self) -> Pattern {
        Pattern { lanes: self.lanes.map(|lane| lane.map(|lane| lane ^ 8)), uniform: [self.uniform[1], self.uniform[0]] }
    }

    /// The lanes that come from one source.
    fn only(self, source: usize) -> Pattern {
        let lanes = self.lanes.map(|lane| lane.filter(|lane| lane / 8 == source).map(|lane| lane % 8));
        Pattern { lanes, uniform: [self.uniform[source]; 2] }
    }

    /// The places within a half, if both halves are to follow one pattern.
    fn places(&self) -> [usize; 4] {
        from_fn(|place| self.first([place, place + 4]) % 4)
    }

    /// The immediate of a `vperm2f128` that does it.
    fn whole_halves(&self) -> Option<Arg> {
        let halves = [self.first(0..4) / 4, self.first(4..8) / 4];
        self.is(|lane| halves[lane / 4] * 4 + lane % 4).then(|| Arg::byte((halves[0] | halves[1] << 4) as u8))
    }

    /// One instruction that takes lanes from the same half of both sources.
    fn within_halves(&self) -> Option<(Code, Option<Arg>)> {
        let places = self.places();
        let doubles: [usize; 4] = from_fn(|pair| self.first([2 * pair, 2 * pair + 1]) / 2 % 2);
        if self.is(|lane| beside(lane, lane % 4 / 2) + lane % 2 * 8) {
            Some((VEX_Vunpcklps_ymm_ymm_ymmm256, None))
        } else if self.is(|lane| beside(lane, 2 + lane % 4 / 2) + lane % 2 * 8) {
            Some((VEX_Vunpckhps_ymm_ymm_ymmm256, None))
        } else if self.is(|lane| beside(lane, places[lane % 4]) + lane % 4 / 2 * 8) {
            Some((VEX_Vshufps_ymm_ymm_ymmm256_imm8, Some(fields(places))))
        } else if self.is(|lane| beside(lane, doubles[lane / 2] * 2 + lane % 2) + lane % 4 / 2 * 8) {
            let bits = doubles.iter().rev().fold(0, |bits, &bit| bits << 1 | bit as u8);
            Some((VEX_Vshufpd_ymm_ymm_ymmm256_imm8, Some(Arg::byte(bits << 4 | bits))))
        } else {
            let is_step =
                |step: &usize| self.is(|lane| beside(lane, (lane + step) % 4) + (1 - (lane % 4 + step) / 4) * 8);
            (1..4).find(is_step).map(|step| (VEX_Vpalignr_ymm_ymm_ymmm256_imm8, Some(Arg::byte(4 * step as u8))))
        }
    }
}

impl Selector<'_> {
    fn make(&mut self, result: Option<VReg>, code: Code, inputs: &[Arg]) -> VReg {
        let result = result.unwrap_or_else(|| self.temporary(Size::Ymm));
        self.push_into(code, Arg::Def(result, Size::Ymm), inputs);
        result
    }

    pub(super) fn shuffle(&mut self, value: Value, list: &[u64]) {
        let (args, result) = (&self.function[value].args, Some(self.register(value)));
        let (a, b) = (args[0], args[1]);
        if list.len() == 32 {
            // Bytes move only within their lanes, for rotations.
            let inputs = [self.input(a), self.constant_source(self.vector_bytes(1, |byte| list[byte] % 16), Size::Ymm)];
            self.make(result, VEX_Vpshufb_ymm_ymm_ymmm256, &inputs);
            return;
        }
        let (width, sources) = (8 / list.len(), if a == b { 8 } else { 16 });
        let pattern = Pattern {
            lanes: from_fn(|lane| Some((list[lane / width] as usize * width + lane % width) % sources)),
            uniform: [a, b].map(|source| width == 1 && matches!(self.function[source].op, Op::Splat | Op::Const(_))),
        };
        let is_unused = |source: usize| pattern.only(source).lanes == [None; 8];
        match (is_unused(0), is_unused(1)) {
            (_, true) => self.permute(result, a, pattern.only(0)),
            (true, _) => self.permute(result, b, pattern.only(1)),
            _ => self.combine(result, a, b, pattern),
        };
    }

    pub(super) fn wide_shuffle(&mut self, value: Value, list: &[u64]) {
        let (args, width) = (&self.function[value].args, 16 / list.len());
        let lanes: [usize; 16] = from_fn(|lane| list[lane / width] as usize * width + lane % width);
        // The source of the first lane comes first.
        let (a, b) = (args[lanes[0] / 16], args[1 - lanes[0] / 16]);
        let lanes = lanes.map(|lane| (lane ^ lanes[0] & 16) % if a == b { 16 } else { 32 });
        let is = |expected: &dyn Fn(usize) -> usize| (0..16).all(|lane| lanes[lane] == expected(lane));
        let repeated =
            (lanes[..8].iter().all(|lane| lane & 8 == 0) && is(&|lane| lanes[lane % 8] + (lane & 8))).then(|| {
                Pattern { lanes: from_fn(|lane| Some(lanes[lane] / 16 * 8 + lanes[lane] % 8)), uniform: [false; 2] }
            });
        let (result, table) =
            (Arg::Def(self.register(value), Size::Zmm), self.vector_bytes(4, |lane| lanes[lane] as u64));
        if lanes.iter().all(|&lane| lane < 16) {
            let source = self.source(a);
            return match repeated.filter(|pattern| pattern.is(|lane| beside(lane, pattern.places()[lane % 4]))) {
                Some(pattern) => self.push(VEX_Vpshufd_ymm_ymmm256_imm8, &[result, source, fields(pattern.places())]),
                None => {
                    let indices = Arg::Use(self.constant_register(table), Size::Zmm);
                    self.push(VEX_Vpermps_ymm_ymm_ymmm256, &[result, indices, source])
                }
            };
        }
        let within = |pattern: Pattern| {
            let orders = [(a, b, pattern), (b, a, pattern.swapped())];
            orders.into_iter().find_map(|(a, b, pattern)| Some((a, b, pattern.within_halves()?)))
        };
        if let Some((a, b, (code, immediate))) = repeated.and_then(within) {
            let args = [result, self.input(a), self.source(b)];
            self.push(code, &[&args, immediate.as_slice()].concat());
        } else if is(&|lane| lanes[0] + lane) {
            let args = [result, self.input(b), self.source(a), Arg::byte(lanes[0] as u8)];
            self.push_as_is(EVEX_Valignd_zmm_k1z_zmm_zmmm512b32_imm8, &args);
        } else if is(&|lane| lane + (lanes[lane] & 16)) {
            let mask = self.temporary(Size::Mask);
            self.load_mask(mask, |lane| lanes[lane] >= 16);
            let args = [result, self.input(a), self.source(b), Arg::Under(mask)];
            self.push_as_is(EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32, &args);
        } else {
            let indices = Arg::Tied(self.register(value), self.constant_register(table), Size::Zmm);
            let args = [indices, self.input(a), self.source(b)];
            self.push_as_is(EVEX_Vpermi2ps_zmm_k1z_zmm_zmmm512b32, &args);
        }
    }

    /// Shuffles one source, into `result` if that is given.
    fn permute(&mut self, result: Option<VReg>, a: Value, pattern: Pattern) -> VReg {
        let (places, from) = (pattern.places(), |lane: usize| pattern.lanes[lane].unwrap_or(lane));
        let doubles: [usize; 4] = from_fn(|pair| pattern.first([2 * pair, 2 * pair + 1]) / 2);
        if result.is_none() && pattern.is(|lane| lane) {
            self.register(a)
        } else if pattern.is(|lane| beside(lane, places[lane % 4])) {
            let a = self.source(a);
            self.make(result, VEX_Vpshufd_ymm_ymmm256_imm8, &[a, fields(places)])
        } else if pattern.is(|lane| beside(lane, from(lane) % 4)) {
            let bytes = self.vector_bytes(1, |byte| (from(byte / 4) % 4 * 4 + byte % 4) as u64);
            let inputs = [self.input(a), self.constant_source(bytes, Size::Ymm)];
            self.make(result, VEX_Vpshufb_ymm_ymm_ymmm256, &inputs)
        } else if let Some(halves) = pattern.whole_halves() {
            let a = self.input(a);
            self.make(result, VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, &[a, a, halves])
        } else if pattern.is(|_| 0) {
            let first = Arg::Any(self.register(a), Size::Xmm);
            self.make(result, VEX_Vpbroadcastd_ymm_xmmm32, &[first])
        } else if pattern.is(|lane| doubles[lane / 2] * 2 + lane % 2) {
            let a = self.source(a);
            self.make(result, VEX_Vpermpd_ymm_ymmm256_imm8, &[a, fields(doubles)])
        } else {
            let indices = self.constant_register(self.vector_bytes(4, |lane| from(lane) as u64));
            let a = self.source(a);
            self.make(result, VEX_Vpermps_ymm_ymm_ymmm256, &[Arg::Use(indices, Size::Ymm), a])
        }
    }

    fn combine(&mut self, result: Option<VReg>, a: Value, b: Value, pattern: Pattern) -> VReg {
        let from_second = |lane: usize| pattern.first([lane]) / 8;
        if !pattern.is(|lane| lane + 8 * from_second(lane)) {
            for (a, b, pattern) in [(a, b, pattern), (b, a, pattern.swapped())] {
                if let Some(result) = self.combine_in_order(result, a, b, pattern) {
                    return result;
                }
            }
        }
        let [a, b] = [(a, 0), (b, 1)].map(|(value, source)| self.permute(None, value, pattern.only(source)));
        let choice = Arg::byte((0..8).fold(0, |bits, lane| bits | (from_second(lane) as u8) << lane));
        self.make(result, VEX_Vblendps_ymm_ymm_ymmm256_imm8, &[Arg::Use(a, Size::Ymm), Arg::Any(b, Size::Ymm), choice])
    }

    /// Tries the sequences of one or two instructions that take `a` as their first source.
    fn combine_in_order(&mut self, result: Option<VReg>, a: Value, b: Value, pattern: Pattern) -> Option<VReg> {
        let halves = pattern.whole_halves().map(|halves| (VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, Some(halves)));
        // Taking every other lane leaves the two middle quarters in each other's place.
        let quarters = [0, 2, 1, 3];
        let crossed = Pattern { lanes: from_fn(|lane| pattern.lanes[quarters[lane / 2] * 2 + lane % 2]), ..pattern };
        let direct = pattern.within_halves().or(halves);
        if let Some((code, immediate)) = direct.or_else(|| crossed.within_halves()) {
            let inputs: Vec<Arg> = [self.input(a), self.source(b)].into_iter().chain(immediate).collect();
            let first = self.make(direct.and(result), code, &inputs);
            let uncross = [Arg::Use(first, Size::Ymm), fields(quarters)];
            return Some(if direct.is_some() {
                first
            } else {
                self.make(result, VEX_Vpermpd_ymm_ymmm256_imm8, &uncross)
            });
        }
        // A window on the two sources end to end.
        let step = (1..8).find(|step| pattern.is(|lane| lane + step))?;
        let [a, b] = [a, b].map(|source| self.input(source));
        let middle =
            Arg::Use(self.make(None, VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, &[a, b, Arg::byte(0x21)]), Size::Ymm);
        let (upper, lower) = if step < 4 { (middle, a) } else { (b, middle) };
        Some(self.make(result, VEX_Vpalignr_ymm_ymm_ymmm256_imm8, &[upper, lower, Arg::byte(step as u8 % 4 * 4)]))
    }
}

//! A sampler's addressing and filtering, as the OpenCL C specification defines them.

use super::texel::{self, is_within};
use super::{Geometry, Image};
use crate::compiler::builtins::expr::{Expr, if_else, literal};
use crate::compiler::builtins::library::outlined;
use crate::compiler::builtins::types::Number;

// A sampler's `CLK_*` bits. `CLK_ADDRESS_NONE` behaves as `CLK_ADDRESS_CLAMP`.
const NORMALISED: i64 = 1;
const ADDRESSING: i64 = 0xe;
const NONE: i64 = 0;
const CLAMP: i64 = 4;
const REPEAT: i64 = 6;
const MIRRORED_REPEAT: i64 = 8;
const LINEAR: i64 = 0x20;

/// A texel's index along one axis, and whether it lies in the image.
type Tap = (Expr, Expr);

#[derive(Clone, Copy)]
struct Axis {
    size: Expr,
    sampler: Expr,
}

impl Axis {
    fn has_mode(self, mode: i64) -> Expr {
        (self.sampler & ADDRESSING).eq(mode)
    }

    /// A coordinate in texels, near enough to the image to fit an `int`.
    fn in_texels(self, s: Expr) -> Expr {
        let size = self.size.to(Number::FLOAT);
        let mirrored = (s * 0.5).rint().fma(-2, s).abs();
        let s = s.unless(self.has_mode(REPEAT), s - s.floor()).unless(self.has_mode(MIRRORED_REPEAT), mirrored);
        s.unless((self.sampler & NORMALISED).ne(0), s * size).clamp(-1, size + 1)
    }

    fn tap(self, index: Expr) -> Tap {
        let has_border = self.has_mode(CLAMP) | self.has_mode(NONE);
        let wrapped = index.unless(index.lt(0), self.size - 1).unless(index.ge(self.size), 0);
        let inside = index.clamp(0, self.size - 1).unless(self.has_mode(REPEAT), wrapped);
        (has_border.select(index, inside), !has_border | is_within(index, self.size))
    }
}

/// Reads a colour whose components are floats, `int`s or `uint`s.
pub fn sample(image: Image, geometry: Geometry, sampler: Expr, [x, y, z]: [Expr; 3], component: Number) -> [Expr; 4] {
    let name = format!("sample_{component}_{}d{}", geometry.dimensions, if geometry.is_array { "_array" } else { "" });
    outlined(&name, [image.0, sampler, x, y, z], |[image, sampler, position @ ..]| {
        let reader = Reader { image: Image(image), geometry, sampler, position, component };
        if !position[0].is_float() || !component.component().is_float() {
            return reader.nearest();
        }
        if_else((sampler & LINEAR).ne(0), || reader.linear(), || reader.nearest())
    })
}

struct Reader {
    image: Image,
    geometry: Geometry,
    sampler: Expr,
    position: [Expr; 3],
    component: Number,
}

impl Reader {
    fn axis(&self, axis: usize) -> Axis {
        Axis { size: self.image.size(axis), sampler: self.sampler }
    }

    /// The tap for an axis that is not sampled: the nearest layer, or zero.
    fn layer(&self, axis: usize) -> Tap {
        let (given, last) = (self.position[axis], self.image.size(axis) - 1);
        let index = match axis {
            _ if axis >= self.geometry.axes() => last.like(0),
            _ if given.is_float() => given.clamp(0, 1 << 24).rint().to(Number::INT).min(last),
            _ => given.clamp(0, last),
        };
        (index, literal(Number::BOOL, 1))
    }

    fn read(&self, [x, y, z]: [Tap; 3]) -> [Expr; 4] {
        let one = literal(self.component, 1).unsigned();
        texel::read(self.image, [x.0, y.0, z.0], x.1 & y.1 & z.1, one).map(|bits| bits.reinterpret(self.component))
    }

    fn nearest(&self) -> [Expr; 4] {
        self.read(std::array::from_fn(|axis| match self.position[axis] {
            _ if axis >= self.geometry.dimensions => self.layer(axis),
            s if s.is_float() => self.axis(axis).tap(self.axis(axis).in_texels(s).floor().to(Number::INT)),
            index => self.axis(axis).tap(index),
        }))
    }

    fn linear(&self) -> [Expr; 4] {
        let around = |axis: usize| {
            let u = self.axis(axis).in_texels(self.position[axis]) - 0.5;
            let first = u.floor().to(Number::INT);
            ([first, first + 1].map(|index| self.axis(axis).tap(index)), u - u.floor())
        };
        let neighbours: Vec<_> = (0..self.geometry.dimensions).map(around).collect();
        self.blend(std::array::from_fn(|axis| self.layer(axis)), &neighbours)
    }

    /// Interpolates along each axis that has a pair of taps and a weight, from the last to the first.
    fn blend(&self, taps: [Tap; 3], neighbours: &[([Tap; 2], Expr)]) -> [Expr; 4] {
        let Some((&(pair, weight), rest)) = neighbours.split_last() else { return self.read(taps) };
        let [near, far] = pair
            .map(|tap| self.blend(std::array::from_fn(|axis| if axis == rest.len() { tap } else { taps[axis] }), rest));
        std::array::from_fn(|at| far[at].mad(weight, near[at] * (1.0 - weight)))
    }
}

//! The image formats, and how a colour becomes the bits of a texel and back.
//!
//! A texel travels as four 32-bit words, of which a small one fills only the first. A colour is the bits
//! of four floats, `int`s or `uint`s, whichever the channel type holds.

use std::sync::LazyLock;

use opencl_sys as cl;

use crate::compiler::builtins::convert::saturate;
use crate::compiler::builtins::expr::{Expr, building, if_else, literal};
use crate::compiler::builtins::math::powr;
use crate::compiler::builtins::types::Number;
use crate::compiler::ir::{Access, Builder, Function, Space};

/// As `cl_image_format`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    pub order: u32,
    pub channel_type: u32,
}

struct Order {
    code: u32,
    /// The colour's component in each channel, from the lowest bits up.
    stored: &'static [u8],
    /// What a read gives for each component: a channel, `ZERO` or `ONE`.
    read: [u8; 4],
    allows: fn(&ChannelType) -> bool,
}

const ZERO: u8 = 4;
const ONE: u8 = 5;

const ORDERS: [Order; 14] = {
    const fn order(code: u32, stored: &'static [u8], read: [u8; 4], allows: fn(&ChannelType) -> bool) -> Order {
        Order { code, stored, read, allows }
    }
    let plain: fn(&ChannelType) -> bool = |ty| !ty.is_packed();
    let bytes: fn(&ChannelType) -> bool = |ty| ty.bits[0] == 8;
    let real: fn(&ChannelType) -> bool = |ty| !ty.is_packed() && ty.kind != Kind::Integer;
    [
        order(cl::CL_RGBA, &[0, 1, 2, 3], [0, 1, 2, 3], plain),
        order(cl::CL_R, &[0], [0, ZERO, ZERO, ONE], plain),
        order(cl::CL_RG, &[0, 1], [0, 1, ZERO, ONE], plain),
        order(cl::CL_A, &[3], [ZERO, ZERO, ZERO, 0], plain),
        order(cl::CL_RA, &[0, 3], [0, ZERO, ZERO, 1], plain),
        order(cl::CL_BGRA, &[2, 1, 0, 3], [2, 1, 0, 3], bytes),
        order(cl::CL_ARGB, &[3, 0, 1, 2], [1, 2, 3, 0], bytes),
        order(cl::CL_ABGR, &[3, 2, 1, 0], [3, 2, 1, 0], bytes),
        order(cl::CL_INTENSITY, &[0], [0, 0, 0, 0], real),
        order(cl::CL_LUMINANCE, &[0], [0, 0, 0, ONE], real),
        order(cl::CL_RGB, &[2, 1, 0], [2, 1, 0, ONE], ChannelType::is_packed),
        order(cl::CL_DEPTH, &[0], [0, ZERO, ZERO, ONE], |ty| matches!(ty.code, cl::CL_UNORM_INT16 | cl::CL_FLOAT)),
        order(cl::CL_sRGBA, &[0, 1, 2, 3], [0, 1, 2, 3], |ty| ty.code == cl::CL_UNORM_INT8),
        order(cl::CL_sBGRA, &[2, 1, 0, 3], [2, 1, 0, 3], |ty| ty.code == cl::CL_UNORM_INT8),
    ]
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Normalised,
    Integer,
    Float,
}

struct ChannelType {
    code: u32,
    kind: Kind,
    /// What holds a channel, or all three if they are packed.
    holder: Number,
    bits: [u32; 4],
}

const TYPES: [ChannelType; 15] = {
    const fn plain(code: u32, kind: Kind, holder: Number) -> ChannelType {
        ChannelType { code, kind, holder, bits: [holder.component().bits(); 4] }
    }
    const fn packed(code: u32, holder: Number, [blue, green, red]: [u32; 3]) -> ChannelType {
        ChannelType { code, kind: Kind::Normalised, holder, bits: [blue, green, red, 0] }
    }
    [
        plain(cl::CL_UNORM_INT8, Kind::Normalised, Number::UCHAR),
        plain(cl::CL_FLOAT, Kind::Float, Number::FLOAT),
        plain(cl::CL_HALF_FLOAT, Kind::Float, Number::HALF),
        plain(cl::CL_UNORM_INT16, Kind::Normalised, Number::USHORT),
        plain(cl::CL_SNORM_INT8, Kind::Normalised, Number::CHAR),
        plain(cl::CL_SNORM_INT16, Kind::Normalised, Number::SHORT),
        plain(cl::CL_UNSIGNED_INT8, Kind::Integer, Number::UCHAR),
        plain(cl::CL_UNSIGNED_INT16, Kind::Integer, Number::USHORT),
        plain(cl::CL_UNSIGNED_INT32, Kind::Integer, Number::UINT),
        plain(cl::CL_SIGNED_INT8, Kind::Integer, Number::CHAR),
        plain(cl::CL_SIGNED_INT16, Kind::Integer, Number::SHORT),
        plain(cl::CL_SIGNED_INT32, Kind::Integer, Number::INT),
        packed(cl::CL_UNORM_SHORT_565, Number::USHORT, [5, 6, 5]),
        packed(cl::CL_UNORM_SHORT_555, Number::USHORT, [5, 5, 5]),
        packed(cl::CL_UNORM_INT_101010, Number::UINT, [10, 10, 10]),
    ]
};

impl ImageFormat {
    /// Every format that kernels can read and write.
    pub fn supported() -> impl Iterator<Item = ImageFormat> {
        ORDERS.iter().flat_map(|order| {
            let allowed = TYPES.iter().filter(|ty| (order.allows)(ty));
            allowed.map(|ty| ImageFormat { order: order.code, channel_type: ty.code })
        })
    }

    /// The size of a texel, if the format is supported.
    pub fn texel_bytes(self) -> Option<usize> {
        let order = ORDERS.iter().find(|order| order.code == self.order)?;
        let ty = TYPES.iter().find(|ty| ty.code == self.channel_type && (order.allows)(ty))?;
        Some((order.holders() * ty.holder.bytes()) as usize)
    }

    /// The texel for a colour, if the format is supported. It runs the kernels' own code on constants.
    pub fn pack(self, color: [u32; 4]) -> Option<Vec<u8>> {
        let bytes = self.texel_bytes()?;
        let words = building(&mut Builder::new(Function::new("pack", &[], &[])), || {
            encode([self.order, self.channel_type].map(word), color.map(word)).map(Expr::constant)
        });
        let words = words.into_iter().collect::<Option<Vec<u64>>>()?;
        Some(words.iter().flat_map(|&word| (word as u32).to_le_bytes()).take(bytes).collect())
    }
}

fn word(bits: u32) -> Expr {
    literal(Number::UINT, i64::from(bits))
}

impl Order {
    fn holders(&self) -> u32 {
        if self.code == cl::CL_RGB { 1 } else { self.stored.len() as u32 }
    }
}

impl ChannelType {
    fn is_packed(&self) -> bool {
        self.bits[3] == 0
    }

    /// The word that a channel lies in, and its lowest bit there.
    fn place(&self, channel: usize) -> (usize, i64) {
        let start: u32 = self.bits[..channel].iter().sum();
        (start as usize / 32, i64::from(start % 32))
    }

    /// The integer that stands for 1.0.
    fn unit(&self, channel: usize) -> i64 {
        (1 << (self.bits[channel] - u32::from(self.holder.signed))) - 1
    }

    fn integer(&self) -> Number {
        Number::INT.as_int(self.holder.signed)
    }

    fn decode(&self, words: [Expr; 4], channel: usize) -> Expr {
        let ((index, shift), bits) = (self.place(channel), i64::from(self.bits[channel]));
        let raw = match self.holder.signed {
            true => (words[index] << (32 - shift - bits)).signed() >> (32 - bits),
            false => (words[index] >> shift) & ((1 << bits) - 1),
        };
        match self.kind {
            Kind::Integer => raw,
            Kind::Float => raw.to(self.holder.as_int(false)).reinterpret(self.holder).widened(),
            Kind::Normalised => {
                let scaled = raw.signed().to(Number::FLOAT) * (self.unit(channel).max(1) as f64).recip();
                if self.holder.signed { scaled.max(-1) } else { scaled }
            }
        }
        .unsigned()
    }

    fn encode(&self, channels: [Expr; 4]) -> [Expr; 4] {
        let mut words = [word(0); 4];
        for (channel, &value) in channels.iter().enumerate() {
            let real = value.reinterpret(Number::FLOAT);
            let raw = match self.kind {
                Kind::Integer => saturate(value.reinterpret(self.integer()), self.holder),
                Kind::Float => real.to(self.holder),
                Kind::Normalised if self.holder.signed => saturate((real * self.unit(channel)).rint(), self.holder),
                Kind::Normalised => (real.clamp(0, 1) * self.unit(channel)).rint().to(Number::INT),
            };
            let (index, shift) = self.place(channel);
            words[index] = words[index] | (raw.unsigned().to(Number::UINT) << shift);
        }
        words
    }
}

/// Chooses among values by the channel order.
fn by_order(code: Expr, value: impl Fn(&Order) -> Expr) -> Expr {
    ORDERS[1..].iter().fold(value(&ORDERS[0]), |rest, order| rest.unless(code.eq(word(order.code)), value(order)))
}

/// Branches on the channel type.
fn by_type<const N: usize>(code: Expr, types: &[ChannelType], case: &impl Fn(&ChannelType) -> [Expr; N]) -> [Expr; N] {
    match types {
        [first, rest @ ..] if !rest.is_empty() => {
            if_else(code.eq(word(first.code)), || case(first), || by_type(code, rest, case))
        }
        _ => case(&types[0]),
    }
}

fn is_srgb(order: Expr) -> Expr {
    order.eq(word(cl::CL_sRGBA)) | order.eq(word(cl::CL_sBGRA))
}

pub(super) fn texel_bytes([order, ty]: [Expr; 2]) -> Expr {
    by_order(order, |order| word(order.holders())) * by_type(ty, &TYPES, &|ty| [word(ty.holder.bytes())])[0]
}

/// `one` is the alpha of a format that has none.
pub(super) fn decode([order, ty]: [Expr; 2], words: [Expr; 4], one: Expr) -> [Expr; 4] {
    let [x, y, z, w] = by_type(ty, &TYPES, &|ty| std::array::from_fn(|channel| ty.decode(words, channel)));
    let [x, y, z] = if_else(is_srgb(order), || [0, 8, 16].map(|shift| from_srgb(words[0] >> shift)), || [x, y, z]);
    let sources = [x, y, z, w, word(0), one];
    std::array::from_fn(|component| by_order(order, |order| sources[usize::from(order.read[component])]))
}

/// Whatever lies past the texel's size is to be ignored.
pub(super) fn encode([order, ty]: [Expr; 2], color: [Expr; 4]) -> [Expr; 4] {
    let [x, y, z, w] = std::array::from_fn(|channel| {
        by_order(order, |order| order.stored.get(channel).map_or(word(0), |&component| color[usize::from(component)]))
    });
    let [x, y, z] = if_else(is_srgb(order), || [x, y, z].map(to_srgb), || [x, y, z]);
    by_type(ty, &TYPES, &|ty| ty.encode([x, y, z, w]))
}

/// The linear value of the lowest byte.
fn from_srgb(byte: Expr) -> Expr {
    static LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| {
        let linear = |c: f64| if c <= 0.04045 { c / 12.92 } else { libm::pow((c + 0.055) / 1.055, 2.4) };
        std::array::from_fn(|byte| linear(byte as f64 / 255.0) as f32)
    });
    let table = literal(Number::ULONG, LINEAR.as_ptr() as i64);
    table.offset((byte & 255).to(Number::ULONG) * 4).load(Number::UINT, Access::plain(Space::Constant))
}

fn to_srgb(bits: Expr) -> Expr {
    const KNEE: f64 = 0.0031308;
    let c = bits.reinterpret(Number::FLOAT).clamp(0, 1);
    c.lt(KNEE).select(c * 12.92, powr(c.max(KNEE), c.like(1.0 / 2.4)).mad(1.055, -0.055)).unsigned()
}

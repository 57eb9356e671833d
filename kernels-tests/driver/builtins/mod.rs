//! The built-in functions, each family against a reference of its own.

mod collectives;
mod conversions;
mod images;
mod integers;
mod math;
mod printf;

/// A seeded stream of bits (SplitMix64).
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// From -1 to 1.
    fn real(&mut self) -> f64 {
        self.bits() as i64 as f64 / 2f64.powi(63)
    }

    /// An integer of any length and either sign, or one beside a power of two.
    fn integer(&mut self) -> i64 {
        let (bits, shift) = (self.bits() as i64, self.bits() % 64);
        match self.bits() % 4 {
            0 => (1i64 << (shift | 7)).wrapping_mul(bits % 3).wrapping_add((bits >> 8) % 3),
            1 => (1i64 << shift).wrapping_add(bits % 3),
            _ => bits >> shift,
        }
    }
}

/// The integer types: name, bits, and whether they are signed.
const INTEGERS: [(&str, u32, bool); 8] = [
    ("char", 8, true),
    ("uchar", 8, false),
    ("short", 16, true),
    ("ushort", 16, false),
    ("int", 32, true),
    ("uint", 32, false),
    ("long", 64, true),
    ("ulong", 64, false),
];

/// The value that C's cast to an integer type gives.
fn wrapped(value: i128, bits: u32, signed: bool) -> i128 {
    if signed { value << (128 - bits) >> (128 - bits) } else { value & ((1 << bits) - 1) }
}

fn saturated(value: i128, bits: u32, signed: bool) -> i128 {
    if signed { value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { value.clamp(0, (1 << bits) - 1) }
}

/// The float types: name, digits, and the greatest exponent.
const FLOATS: [(&str, i32, i32); 3] = [("half", 11, 15), ("float", 24, 127), ("double", 53, 1023)];

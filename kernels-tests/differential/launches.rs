//! The launches of one kernel. Each changes a little or a lot of the last, so that a stale specialisation shows.

use cranecl::launch::NdRange;
use fastrand::Rng;

use crate::grammar::Generated;

/// The kernel's first arguments point to these, but for `twin` when it is `first`.
pub const BUFFERS: [&str; 10] =
    ["words", "reals", "first", "twin", "second", "rows", "columns", "sums", "tally", "results"];
/// The length of the kernel's local arrays.
const MAX_GROUP_ITEMS: usize = 512;
const MAX_ITEMS: usize = 700;

#[derive(Clone, Debug)]
pub struct Launch {
    pub range: NdRange,
    pub is_aliased: bool,
    pub claim: Claim,
    /// Whether it is the last byte of each buffer that lies against an unmapped page, or the first.
    pub guards_end: bool,
    pub spare_bytes: usize,
    /// `nx`, `ny`, `a` and `b`.
    pub numbers: [i32; 4],
    pub padding: usize,
    pub c: u32,
    pub d: u64,
}

/// What the driver is told of each buffer's size.
#[derive(Clone, Copy, Debug)]
pub enum Claim {
    Exact,
    AtLeast(usize),
    Unknown,
}

impl Launch {
    pub fn buffer_of(&self, argument: usize) -> usize {
        argument - usize::from(self.is_aliased && BUFFERS[argument] == "twin")
    }

    /// The bytes of the arguments from `width` on.
    pub fn values(&self) -> Vec<Vec<u8>> {
        let [width, height, depth] = extents(&self.range).map(|extent| extent as i32);
        let width = width + self.padding as i32;
        let ints = [width, height, width * height * depth].into_iter().chain(self.numbers).chain([self.c as i32]);
        let extra = (0..6).flat_map(|word| (self.c.rotate_left(5 * word) ^ word).to_ne_bytes()).collect();
        let real = self.numbers[2] as f32 * 0.25 - 1.0;
        let others = [self.d.to_ne_bytes().into(), real.to_ne_bytes().into(), extra];
        ints.map(|int| int.to_ne_bytes().into()).chain(others).collect()
    }
}

/// The bounds of the ids that the kernel computes. One that takes far offsets subtracts them.
fn extents(range: &NdRange) -> [usize; 3] {
    [0, 1, 2].map(|d| range.global[d] + if range.offset[d] < 100 { range.offset[d] } else { 0 })
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn range(rng: &mut Rng, kernel: &Generated) -> NdRange {
    loop {
        let (mut offset, mut global, mut local) = ([0; 3], [1; 3], [1; 3]);
        let [is_ragged, has_offset, lacks_local] = [4, 4, 4].map(|odds| rng.u32(..odds) == 0);
        for d in 0..kernel.dimensions {
            local[d] = match (kernel.dimensions, rng.u32(..3)) {
                (1, 0) => rng.usize(1..100),
                (1, _) => pick(rng, &[4, 8, 16, 32, 32, 64, 64, 64, 96, 128, 256, 300]),
                (_, 0) => rng.usize(1..12),
                _ if d == 0 => pick(rng, &[1, 4, 8, 8, 16, 16, 32, 64]),
                _ => pick(rng, &[1, 2, 2, 4, 4, 8, 16]),
            };
            global[d] = local[d] * pick(rng, &[1, 1, 2, 3]) + if is_ragged { rng.usize(..local[d]) } else { 0 };
            offset[d] = match has_offset {
                _ if kernel.takes_far_offsets => pick(rng, &[0, 3, (1 << 31) - 20, (1 << 32) - 9, 1 << 40]),
                true => pick(rng, &[0, 1, 3, 8]),
                false => 0,
            };
        }
        if local.iter().product::<usize>() <= MAX_GROUP_ITEMS && global.iter().product::<usize>() <= MAX_ITEMS {
            let local = (!lacks_local).then_some(local);
            return NdRange { dimensions: kernel.dimensions as u32, offset, global, local };
        }
    }
}

fn launch(rng: &mut Rng, range: NdRange) -> Launch {
    let mut near = |extent: usize| match rng.u32(..4) {
        0 => extent as i32,
        1 => rng.i32(0..=extent as i32 + 3),
        _ => (extent as i32 - rng.i32(0..10)).max(0),
    };
    let [nx, ny, _] = extents(&range).map(&mut near);
    let (word, wide) = (rng.u32(..), rng.u64(..));
    Launch {
        range,
        is_aliased: rng.bool(),
        claim: match rng.u32(..10) {
            0 => Claim::Unknown,
            1 => Claim::AtLeast(2 << 30),
            2 | 3 => Claim::AtLeast(16 << 20),
            _ => Claim::Exact,
        },
        guards_end: rng.u32(..3) > 0,
        spare_bytes: 4 * MAX_GROUP_ITEMS + pick(rng, &[0, 4, 256]),
        numbers: [nx, ny, rng.i32(0..24), rng.i32(0..10)],
        padding: pick(rng, &[0, 0, 1, 8]),
        c: pick(rng, &[word, word, 0, 5, 0x7fff_fff5, 0x8000_0000, 0xffff_ffe3]),
        d: pick(rng, &[wide, wide, 0, 9, 1 << 32, 1 << 63, u64::MAX - 20]),
    }
}

pub fn launches(rng: &mut Rng, kernel: &Generated) -> Vec<Launch> {
    let first = range(rng, kernel);
    let mut launches = vec![launch(rng, first)];
    // A kernel stops being specialised only after many changes.
    for _ in 0..if rng.u32(..60) == 0 { 30 } else { rng.u32(1..3) } {
        let (last, shape) = (launches[launches.len() - 1].clone(), range(rng, kernel));
        let shape = if rng.u32(..3) == 0 { last.range } else { shape };
        let fresh = launch(rng, shape);
        launches.push(match rng.u32(..8) {
            0 => Launch { is_aliased: !last.is_aliased, claim: fresh.claim, ..last },
            1 => Launch { range: fresh.range, ..last },
            2 => Launch { c: fresh.c, d: fresh.d, spare_bytes: fresh.spare_bytes, ..last },
            _ => fresh,
        });
    }
    launches
}

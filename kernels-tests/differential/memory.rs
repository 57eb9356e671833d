//! The reference's memory. It is sparse, and it refuses races and reads of what was never written.

use rustc_hash::FxHashMap;

/// An address is the number of its object, above this many bits. The object starts in the middle of those.
const OBJECT_BITS: u32 = 42;
const CHUNK: u64 = 16;
/// Stands for several work-items, or several sub-groups.
const SEVERAL: u16 = u16::MAX;

pub enum Object {
    /// Any byte of it may be reached, before its start too.
    Buffer(usize),
    Constant(Vec<u8>),
    /// Local or private memory of this size.
    Variable(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// Atomic or volatile.
    Shared,
}

/// Who is running. Times start at 1, and pass at each barrier and each new group.
#[derive(Clone, Copy, Default)]
pub struct Actor {
    pub stamp: Stamp,
    pub group_start: u32,
    pub group_met: u32,
    pub sub_group_met: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub time: u32,
    pub item: u16,
    pub sub_group: u16,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    value: Option<u8>,
    /// For each [`Use`], the accesses that no later one is known to follow.
    stamps: [Stamp; 3],
}

/// What a launch did to one byte of a buffer.
#[derive(Clone, Copy, PartialEq)]
pub struct Touched {
    pub offset: i64,
    pub after: u8,
}

#[derive(Default)]
pub struct Memory {
    objects: Vec<Object>,
    chunks: FxHashMap<u64, Box<[Byte; CHUNK as usize]>>,
    pub actor: Actor,
}

/// What a buffer holds before a launch. But for the first buffer's, every word is a modest float.
pub fn initial_byte(buffer: usize, offset: i64) -> u8 {
    let mut rng = fastrand::Rng::with_seed((offset >> 2) as u64 ^ (buffer as u64) << 56);
    let word = match (buffer, rng.u32(..)) {
        (0, word) if word % 4 == 0 => [0, 1, 2, 5, 16, u32::MAX, 1 << 31, 100][word as usize / 4 % 8],
        (0, word) => word,
        (_, word) => word & 0x81ff_ffff | 0x3e00_0000,
    };
    word.to_ne_bytes()[offset as usize % 4]
}

fn split(address: u64) -> (usize, i64) {
    ((address >> OBJECT_BITS) as usize, (address % (1 << OBJECT_BITS)) as i64 - (1 << (OBJECT_BITS - 1)))
}

impl Actor {
    fn follows(&self, earlier: Stamp) -> bool {
        earlier.time == 0
            || earlier.time >= self.group_start
                && (earlier.item == self.stamp.item
                    || earlier.time < self.group_met
                    || earlier.sub_group == self.stamp.sub_group && earlier.time < self.sub_group_met)
    }

    /// Many may write one value to one place, as they do to raise a flag.
    fn touch(&self, byte: &mut Byte, how: Use, changes: bool) -> Result<(), String> {
        for other in [Use::Read, Use::Write, Use::Shared] {
            if (other != how || how == Use::Write && changes) && !self.follows(byte.stamps[other as usize]) {
                return Err("a race".into());
            }
        }
        let last = &mut byte.stamps[how as usize];
        if self.follows(*last) {
            *last = self.stamp;
        } else if last.time >= self.group_start {
            let sub_group = if last.sub_group == self.stamp.sub_group { last.sub_group } else { SEVERAL };
            *last = Stamp { time: self.stamp.time, item: SEVERAL, sub_group };
        }
        Ok(())
    }
}

impl Memory {
    pub fn add(&mut self, object: Object) -> u64 {
        self.objects.push(object);
        (2 * self.objects.len() as u64 + 1) << (OBJECT_BITS - 1)
    }

    pub fn is_buffer(&self, address: u64) -> bool {
        matches!(self.objects.get(split(address).0.wrapping_sub(1)), Some(Object::Buffer(_)))
    }

    /// Calls `visit` with the index and the value of each of `size` bytes.
    pub fn visit(
        &mut self,
        address: u64,
        size: u64,
        how: Use,
        mut visit: impl FnMut(u64, &mut Option<u8>),
    ) -> Result<(), String> {
        let (number, start) = split(address);
        let object = self.objects.get(number.wrapping_sub(1)).ok_or("a wild address")?;
        let is_inside = match object {
            Object::Buffer(_) => start.abs() < 1 << (OBJECT_BITS - 3),
            Object::Constant(bytes) => how != Use::Write && start >= 0 && start as u64 + size <= bytes.len() as u64,
            Object::Variable(length) => start >= 0 && start as u64 + size <= *length,
        };
        if !is_inside {
            return Err("an access out of bounds".into());
        }
        let mut index = 0;
        while index < size {
            let at = address + index;
            let chunk = self.chunks.entry(at / CHUNK).or_default();
            for byte in &mut chunk[(at % CHUNK) as usize..CHUNK.min(at % CHUNK + size - index) as usize] {
                match object {
                    Object::Buffer(buffer) if byte.value.is_none() => {
                        byte.value = Some(initial_byte(*buffer, start + index as i64))
                    }
                    Object::Constant(bytes) => byte.value = Some(bytes[start as usize + index as usize]),
                    _ => {}
                }
                let before = byte.value;
                visit(index, &mut byte.value);
                self.actor.touch(byte, how, byte.value != before)?;
                index += 1;
            }
        }
        Ok(())
    }

    pub fn load(&mut self, address: u64, size: u32, how: Use) -> Result<u64, String> {
        let mut bits = Some(0);
        self.visit(address, size.into(), how, |index, byte| {
            bits = bits.zip(*byte).map(|(bits, byte)| bits | u64::from(byte) << (8 * index))
        })?;
        bits.ok_or_else(|| "a read of memory that was never written".into())
    }

    pub fn store(&mut self, address: u64, size: u32, how: Use, bits: u64) -> Result<(), String> {
        self.visit(address, size.into(), how, |index, byte| *byte = Some((bits >> (8 * index)) as u8))
    }

    /// For each of the first `count` buffers, the bytes that were read or written, in order.
    pub fn touched(&self, count: usize) -> Vec<Vec<Touched>> {
        let mut touched = vec![Vec::new(); count];
        for (&chunk, bytes) in &self.chunks {
            let (number, start) = split(chunk * CHUNK);
            if let Object::Buffer(buffer) = self.objects[number - 1] {
                let used = |(offset, byte): (i64, &Byte)| Some(Touched { offset, after: byte.value? });
                touched[buffer].extend((start..).zip(&bytes[..]).filter_map(used));
            }
        }
        touched.iter_mut().for_each(|bytes: &mut Vec<Touched>| bytes.sort_unstable_by_key(|byte| byte.offset));
        touched
    }
}

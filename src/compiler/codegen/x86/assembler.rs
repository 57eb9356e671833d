//! Encodes instructions, and then settles what depends on their places: jumps, padding and constants.

use iced_x86::{Encoder, IcedError, Instruction, Register};

use super::program::{Flag, VECTOR_BYTES};

const LOOP_ALIGNMENT: usize = 32;

/// Lengthening one jump can put another out of reach. After this many rounds all are made long.
const ROUNDS: usize = 8;

/// The recommended no-operation of each length.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

pub type Label = usize;

#[derive(Clone, Copy)]
pub enum Transfer {
    Always,
    If(Flag),
    Call,
}

impl Transfer {
    /// The opcode, its length, and the length of the distance that follows it.
    fn encoding(self, long: bool) -> ([u8; 2], usize, usize) {
        match (self, long) {
            (Transfer::Always, false) => ([0xeb, 0], 1, 1),
            (Transfer::Always, true) => ([0xe9, 0], 1, 4),
            (Transfer::If(flag), false) => ([0x70 + flag.0, 0], 1, 1),
            (Transfer::If(flag), true) => ([0x0f, 0x80 + flag.0], 2, 4),
            (Transfer::Call, _) => ([0xe8, 0], 1, 4),
        }
    }
}

enum Mark {
    Label(Label),
    Align,
    Transfer {
        how: Transfer,
        to: Label,
        long: bool,
    },
    /// An instruction that reads the pool, with the place of its displacement.
    Pool(usize),
}

pub struct Assembler {
    encoder: Encoder,
    length: usize,
    /// Each with its place among the encoded bytes.
    marks: Vec<(usize, Mark)>,
    labels: usize,
}

impl Assembler {
    /// The labels below `labels` exist from the start.
    pub fn new(labels: usize) -> Assembler {
        Assembler { encoder: Encoder::new(64), length: 0, marks: Vec::new(), labels }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }

    /// An address relative to `rip` is taken as an offset in the pool.
    pub fn push(&mut self, instruction: &Instruction) -> Result<(), IcedError> {
        let length = self.encoder.encode(instruction, 0)?;
        if instruction.memory_base() == Register::RIP {
            self.mark(Mark::Pool(self.encoder.get_constant_offsets().displacement_offset()));
        }
        self.length += length;
        Ok(())
    }

    fn mark(&mut self, mark: Mark) {
        self.marks.push((self.length, mark));
    }

    pub fn bind(&mut self, label: Label) {
        self.mark(Mark::Label(label));
    }

    pub fn align_loop(&mut self) {
        self.mark(Mark::Align);
    }

    pub fn transfer(&mut self, how: Transfer, to: Label) {
        self.mark(Mark::Transfer { how, to, long: false });
    }

    /// Finds where each mark ends and each label stands, and gives the length of the code.
    fn place(&self, ends: &mut [usize], labels: &mut [usize]) -> usize {
        let mut added = 0;
        for ((at, mark), end) in self.marks.iter().zip(ends) {
            match *mark {
                Mark::Label(label) => labels[label] = at + added,
                Mark::Align => added = (at + added).next_multiple_of(LOOP_ALIGNMENT) - at,
                Mark::Transfer { how, long, .. } => added += how.encoding(long).1 + how.encoding(long).2,
                Mark::Pool(_) => {}
            }
            *end = at + added;
        }
        self.length + added
    }

    pub fn finish(mut self, pool: &[u8]) -> Vec<u8> {
        let (mut ends, mut labels) = (vec![0; self.marks.len()], vec![0; self.labels]);
        let mut pool_start = 0;
        for round in 0.. {
            pool_start = self.place(&mut ends, &mut labels).next_multiple_of(VECTOR_BYTES);
            let mut settled = true;
            for ((_, mark), &end) in self.marks.iter_mut().zip(&ends) {
                if let Mark::Transfer { to, long: long @ false, .. } = mark {
                    *long = round == ROUNDS || i8::try_from(labels[*to] as isize - end as isize).is_err();
                    settled &= !*long;
                }
            }
            if settled {
                break;
            }
        }
        let (mut encoded, mut copied) = (self.encoder.take_buffer(), 0);
        let mut code = Vec::with_capacity(pool_start + pool.len());
        for (&(at, ref mark), &end) in self.marks.iter().zip(&ends) {
            code.extend_from_slice(&encoded[copied..at]);
            copied = at;
            match *mark {
                Mark::Label(_) => {}
                Mark::Align => {
                    while code.len() < end {
                        code.extend_from_slice(NOPS[(end - code.len()).min(NOPS.len()) - 1]);
                    }
                }
                Mark::Transfer { how, to, long } => {
                    let (opcode, opcode_length, distance_length) = how.encoding(long);
                    code.extend_from_slice(&opcode[..opcode_length]);
                    code.extend_from_slice(&labels[to].wrapping_sub(end).to_le_bytes()[..distance_length]);
                }
                Mark::Pool(offset) => {
                    let field = encoded[at + offset..].first_chunk_mut().expect("a displacement has four bytes");
                    *field = (i32::from_le_bytes(*field) + (pool_start - end) as i32).to_le_bytes();
                }
            }
        }
        code.extend_from_slice(&encoded[copied..]);
        code.resize(pool_start, 0xcc);
        code.extend_from_slice(pool);
        code
    }
}

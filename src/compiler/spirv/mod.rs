//! SPIR-V to IR. A module's declarations are indexed once, and its functions are lowered on demand.
//!
//! Real producers emit modules that the validator rejects, and use extensions that the device never
//! offered. So we check only what lowering relies on. What we cannot lower fails the kernels that reach it.

mod constants;
mod declarations;
mod decorations;
mod functions;
mod instruction;
mod kernels;
mod lower;
mod types;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, Op};

use super::module::Module;
use super::{Error, headroom};
use instruction::{Instructions, Result, invalid};

/// The versions that the device reports. Later ones are read too, as far as they use nothing new.
pub const VERSIONS: &[(u32, u32)] = &[(1, 0), (1, 1), (1, 2), (1, 3), (1, 4)];

pub const INSTRUCTION_SETS: &[&str] = &["OpenCL.std", "OpenCL.DebugInfo.100"];

pub const EXTENSIONS: &[&str] = &[
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_INTEL_fp_fast_math_mode",
    "SPV_INTEL_global_variable_host_access",
    "SPV_INTEL_memory_access_aliasing",
    "SPV_INTEL_optnone",
    "SPV_INTEL_subgroups",
    "SPV_INTEL_unstructured_loop_controls",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_expect_assume",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_shader_clock",
    "SPV_KHR_subgroup_rotate",
    "SPV_KHR_uniform_group_instructions",
];

pub const CAPABILITIES: &[u32] = &{
    use Capability::*;
    macro_rules! numbers {
        ($($capability:ident)*) => { [$($capability as u32),*] };
    }
    numbers!(
        Addresses Linkage Kernel Vector16 Float16Buffer Float16 Float64 Int8 Int16 Int64 Int64Atomics GenericPointer
        ImageBasic ImageReadWrite LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer Pipes
        Groups SubgroupDispatch GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot
        GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered GroupNonUniformRotateKHR
        GroupUniformArithmeticKHR SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL SubgroupImageBlockIOINTEL
        AtomicFloat32AddEXT AtomicFloat64AddEXT AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT
        BitInstructions DotProduct DotProductInput4x8Bit DotProductInput4x8BitPacked ExpectAssumeKHR ShaderClockKHR
        FPFastMathModeINTEL GlobalVariableHostAccessINTEL MemoryAccessAliasingINTEL OptNoneEXT
        UnstructuredLoopControlsINTEL
    )
};

/// The bits of the specialisation constants that the host has set, by `SpecId`.
type SpecConstants = FxHashMap<u32, u64>;

const HEADER_WORDS: usize = 5;
const MAX_BYTES: usize = 1 << 30;

/// A module whose header is sound, and whose instructions exactly fill it.
#[derive(Clone)]
pub struct Binary {
    words: Arc<[u32]>,
    makes_notes: bool,
}

impl Binary {
    /// Takes either byte order.
    pub fn parse(bytes: &[u8]) -> Result<Binary> {
        let fault = |reason: &str| Error::Invalid(format!("error: invalid SPIR-V: {reason}"));
        let (words, []) = bytes.as_chunks() else { return Err(fault("the size is not a whole number of words")) };
        if words.len() < HEADER_WORDS {
            return Err(fault("the size is less than a header"));
        }
        if bytes.len() > MAX_BYTES {
            return Err(Error::Limit(format!("a module may have {MAX_BYTES} bytes")));
        }
        let words: Arc<[u32]> = match u32::from_le_bytes(words[0]) {
            spirv::MAGIC_NUMBER => words.iter().map(|&word| u32::from_le_bytes(word)).collect(),
            _ => words.iter().map(|&word| u32::from_be_bytes(word)).collect(),
        };
        if words[0] != spirv::MAGIC_NUMBER {
            return Err(fault("the magic number is wrong"));
        }
        let [_, major, minor, _] = words[1].to_be_bytes();
        if major != 1 {
            return Err(Error::Unsupported(format!("SPIR-V version {major}.{minor}")));
        }
        let binary = Binary { words, makes_notes: false };
        let mut instructions = binary.instructions();
        instructions.by_ref().for_each(drop);
        match instructions.misfit() {
            Some(instruction) => Err(instruction.blame(invalid("its length is zero, or runs past the module's end"))),
            None => Ok(binary),
        }
    }

    /// The `SpecId` of each specialisation constant, and the size in bytes that the host must give for it.
    pub fn spec_constants(&self) -> Vec<(u32, usize)> {
        const SPEC_ID: u32 = Decoration::SpecId as u32;
        let (mut spec_ids, mut sizes, mut found) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
        for instruction in self.instructions() {
            match (instruction.op(), instruction.operands) {
                (Some(Op::Decorate), &[id, SPEC_ID, number]) => _ = spec_ids.insert(id, number),
                (Some(Op::TypeBool), &[id]) => _ = sizes.insert(id, 1),
                (Some(Op::TypeInt | Op::TypeFloat), &[id, bits @ ..=64, ..]) => _ = sizes.insert(id, bits as usize / 8),
                (Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse), [ty, id, ..]) => {
                    found.extend(spec_ids.get(id).copied().zip(sizes.get(ty).copied()));
                }
                (Some(Op::Function), _) => break,
                _ => {}
            }
        }
        found
    }

    /// Whether the module's functions will note their lines and alignments.
    pub fn with_notes(self, makes_notes: bool) -> Binary {
        Binary { makes_notes, ..self }
    }

    /// Takes the bits of each specialisation constant that the host has set. A later one overrides an earlier.
    pub fn module(&self, spec_constants: &[(u32, u64)]) -> Result<Module> {
        headroom::ask(size_of_val(&*self.words), headroom::PER_INPUT_BYTE);
        functions::index(self, &spec_constants.iter().copied().collect())
    }

    fn instructions(&self) -> Instructions<'_> {
        Instructions::new(&self.words, HEADER_WORDS..self.words.len())
    }
}

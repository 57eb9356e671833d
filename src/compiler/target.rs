//! The code generators, and what the machine offers them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    /// Cranelift, one work-item at a time.
    Scalar,
    /// Cranelift, with 128-bit vectors.
    Cranelift,
    /// Our own x86-64 generator, with 256-bit vectors.
    Avx2,
    /// The same, with 512-bit vectors and mask registers.
    Avx512,
}

impl Generator {
    /// The fastest generator that this machine can run.
    pub fn best() -> Generator {
        let own = [Generator::Avx512, Generator::Avx2].into_iter().find(|generator| generator.is_available());
        own.unwrap_or(Generator::Cranelift)
    }

    pub fn is_available(self) -> bool {
        match self {
            Generator::Scalar | Generator::Cranelift => true,
            Generator::Avx2 => x86_64_level() >= 3,
            Generator::Avx512 => x86_64_level() >= 4,
        }
    }

    /// Whether it takes vectors of half of [`Generator::lanes`], which suit 64-bit lanes. None may be loaded or stored
    /// in lanes under 32 bits.
    pub fn takes_short_vectors(self) -> bool {
        matches!(self, Generator::Avx2 | Generator::Avx512)
    }

    /// Whether one instruction shifts each lane by its own count.
    pub fn has_lane_shifts(self) -> bool {
        matches!(self, Generator::Avx2 | Generator::Avx512)
    }

    /// How many 32-bit lanes a register holds. Only a short vector has fewer.
    pub fn lanes(self) -> u8 {
        match self {
            Generator::Scalar => 1,
            Generator::Cranelift => 4,
            Generator::Avx2 => 8,
            Generator::Avx512 => 16,
        }
    }

    pub fn vector_registers(self) -> u32 {
        if cfg!(target_arch = "x86_64") && self != Generator::Avx512 { 16 } else { 32 }
    }
}

/// Whether a fused multiply-add is one instruction. Contraction depends on this, not on the generator.
pub fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// The level of the x86-64 psABI that the processor and the system support, or 0 if that is under 3.
#[cfg(target_arch = "x86_64")]
fn x86_64_level() -> u8 {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt") {
        3 + u8::from(has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"))
    } else {
        0
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn x86_64_level() -> u8 {
    0
}

//! The code generators, and what the machine offers them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    /// Cranelift, one work-item at a time.
    Scalar,
    /// Cranelift, with 128-bit vectors.
    Cranelift,
    /// Our own x86-64 generator, with 256-bit vectors.
    Avx2,
}

impl Generator {
    /// The fastest generator that this machine can run.
    pub fn best() -> Generator {
        if Generator::Avx2.is_available() { Generator::Avx2 } else { Generator::Cranelift }
    }

    pub fn is_available(self) -> bool {
        self != Generator::Avx2 || has_x86_64_v3()
    }

    /// How many 32-bit lanes a register holds. No vector given to the generator has fewer lanes.
    pub fn lanes(self) -> u8 {
        match self {
            Generator::Scalar => 1,
            Generator::Cranelift => 4,
            Generator::Avx2 => 8,
        }
    }

    pub fn vector_registers(self) -> u32 {
        if cfg!(target_arch = "x86_64") { 16 } else { 32 }
    }
}

/// Whether a fused multiply-add is one instruction. Contraction depends on this, not on the generator.
pub fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

fn has_x86_64_v3() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

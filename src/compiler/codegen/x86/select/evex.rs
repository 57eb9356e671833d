//! The AVX-512 form of each AVX2 instruction, so that most selection is written once for both.

use iced_x86::Code::{self, *};

/// The encoder lists an instruction's forms together, VEX before EVEX and narrow before wide, within this many.
const FORMS: usize = 9;

/// An instruction on whole registers becomes one on 512 bits. Any other stays as it is, but reaches all 32 registers.
pub fn widened(code: Code) -> Code {
    match code {
        // Those with another name.
        VEX_Vpand_ymm_ymm_ymmm256 => EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32,
        VEX_Vpandn_ymm_ymm_ymmm256 => EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32,
        VEX_Vpor_ymm_ymm_ymmm256 => EVEX_Vpord_zmm_k1z_zmm_zmmm512b32,
        VEX_Vpxor_ymm_ymm_ymmm256 => EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32,
        VEX_Vpxor_xmm_xmm_xmmm128 => EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32,
        VEX_Vroundps_ymm_ymmm256_imm8 => EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae,
        VEX_Vroundpd_ymm_ymmm256_imm8 => EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae,
        VEX_Vroundss_xmm_xmm_xmmm32_imm8 => EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae,
        VEX_Vroundsd_xmm_xmm_xmmm64_imm8 => EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae,
        VEX_Vextractf128_xmmm128_ymm_imm8 => EVEX_Vextractf32x4_xmmm128_k1z_ymm_imm8,
        VEX_Vinsertf128_ymm_ymm_xmmm128_imm8 => EVEX_Vinsertf32x4_ymm_k1z_ymm_xmmm128_imm8,
        // Those that are not the widest of their forms.
        VEX_Vandps_xmm_xmm_xmmm128 => EVEX_Vandps_xmm_k1z_xmm_xmmm128b32,
        VEX_Vandpd_xmm_xmm_xmmm128 => EVEX_Vandpd_xmm_k1z_xmm_xmmm128b64,
        VEX_Vxorps_xmm_xmm_xmmm128 => EVEX_Vxorps_xmm_k1z_xmm_xmmm128b32,
        VEX_Vxorpd_xmm_xmm_xmmm128 => EVEX_Vxorpd_xmm_k1z_xmm_xmmm128b64,
        VEX_Vpshufd_xmm_xmmm128_imm8 => EVEX_Vpshufd_xmm_k1z_xmmm128b32_imm8,
        VEX_Vunpcklpd_xmm_xmm_xmmm128 => EVEX_Vunpcklpd_xmm_k1z_xmm_xmmm128b64,
        VEX_Vcvtph2ps_xmm_xmmm64 => EVEX_Vcvtph2ps_xmm_k1z_xmmm64,
        VEX_Vcvtps2ph_xmmm64_xmm_imm8 => EVEX_Vcvtps2ph_xmmm64_k1z_xmm_imm8,
        VEX_Vcvtsi2ss_xmm_xmm_rm32 => EVEX_Vcvtsi2ss_xmm_xmm_rm32_er,
        VEX_Vcvtsi2sd_xmm_xmm_rm32 => EVEX_Vcvtsi2sd_xmm_xmm_rm32_er,
        VEX_Vcvttss2si_r32_xmmm32 => EVEX_Vcvttss2si_r32_xmmm32_sae,
        VEX_Vcvttsd2si_r32_xmmm64 => EVEX_Vcvttsd2si_r32_xmmm64_sae,
        VEX_Vmovq_rm64_xmm => EVEX_Vmovq_rm64_xmm,
        _ => {
            let forms = (code as usize..).take(FORMS).filter_map(|form| Code::try_from(form).ok());
            forms.filter(|form| form.mnemonic() == code.mnemonic()).last().unwrap_or(code)
        }
    }
}

//! The instructions of each family that works on floats.

use iced_x86::Code::{self, *};

use crate::compiler::ir::Type;

/// An instruction for a single, a double, a vector of singles and a vector of doubles.
pub type Family = [Code; 4];

pub fn member(family: Family, ty: Type) -> Code {
    family[2 * usize::from(ty.is_vector()) + usize::from(ty.bits() == 64)]
}

pub const ADD: Family =
    [VEX_Vaddss_xmm_xmm_xmmm32, VEX_Vaddsd_xmm_xmm_xmmm64, VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256];
pub const SUB: Family =
    [VEX_Vsubss_xmm_xmm_xmmm32, VEX_Vsubsd_xmm_xmm_xmmm64, VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256];
pub const MUL: Family =
    [VEX_Vmulss_xmm_xmm_xmmm32, VEX_Vmulsd_xmm_xmm_xmmm64, VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256];
pub const DIV: Family =
    [VEX_Vdivss_xmm_xmm_xmmm32, VEX_Vdivsd_xmm_xmm_xmmm64, VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256];
pub const MIN: Family =
    [VEX_Vminss_xmm_xmm_xmmm32, VEX_Vminsd_xmm_xmm_xmmm64, VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256];
pub const MAX: Family =
    [VEX_Vmaxss_xmm_xmm_xmmm32, VEX_Vmaxsd_xmm_xmm_xmmm64, VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256];
pub const COMPARE: Family = [
    VEX_Vcmpss_xmm_xmm_xmmm32_imm8,
    VEX_Vcmpsd_xmm_xmm_xmmm64_imm8,
    VEX_Vcmpps_ymm_ymm_ymmm256_imm8,
    VEX_Vcmppd_ymm_ymm_ymmm256_imm8,
];
pub const SQRT: Family =
    [VEX_Vsqrtss_xmm_xmm_xmmm32, VEX_Vsqrtsd_xmm_xmm_xmmm64, VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256];
pub const ROUND: Family = [
    VEX_Vroundss_xmm_xmm_xmmm32_imm8,
    VEX_Vroundsd_xmm_xmm_xmmm64_imm8,
    VEX_Vroundps_ymm_ymmm256_imm8,
    VEX_Vroundpd_ymm_ymmm256_imm8,
];
pub const BLEND: Family = [
    VEX_Vblendvps_xmm_xmm_xmmm128_xmm,
    VEX_Vblendvpd_xmm_xmm_xmmm128_xmm,
    VEX_Vblendvps_ymm_ymm_ymmm256_ymm,
    VEX_Vblendvpd_ymm_ymm_ymmm256_ymm,
];
pub const AND: Family =
    [VEX_Vandps_xmm_xmm_xmmm128, VEX_Vandpd_xmm_xmm_xmmm128, VEX_Vandps_ymm_ymm_ymmm256, VEX_Vandpd_ymm_ymm_ymmm256];
pub const XOR: Family =
    [VEX_Vxorps_xmm_xmm_xmmm128, VEX_Vxorpd_xmm_xmm_xmmm128, VEX_Vxorps_ymm_ymm_ymmm256, VEX_Vxorpd_ymm_ymm_ymmm256];

/// By signs (`ab + c`, `ab - c`, `-ab + c`, `-ab - c`), and then by order of operands (132, 213, 231).
pub const FMA: [[Family; 3]; 4] = [
    [
        [
            VEX_Vfmadd132ss_xmm_xmm_xmmm32,
            VEX_Vfmadd132sd_xmm_xmm_xmmm64,
            VEX_Vfmadd132ps_ymm_ymm_ymmm256,
            VEX_Vfmadd132pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfmadd213ss_xmm_xmm_xmmm32,
            VEX_Vfmadd213sd_xmm_xmm_xmmm64,
            VEX_Vfmadd213ps_ymm_ymm_ymmm256,
            VEX_Vfmadd213pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfmadd231ss_xmm_xmm_xmmm32,
            VEX_Vfmadd231sd_xmm_xmm_xmmm64,
            VEX_Vfmadd231ps_ymm_ymm_ymmm256,
            VEX_Vfmadd231pd_ymm_ymm_ymmm256,
        ],
    ],
    [
        [
            VEX_Vfmsub132ss_xmm_xmm_xmmm32,
            VEX_Vfmsub132sd_xmm_xmm_xmmm64,
            VEX_Vfmsub132ps_ymm_ymm_ymmm256,
            VEX_Vfmsub132pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfmsub213ss_xmm_xmm_xmmm32,
            VEX_Vfmsub213sd_xmm_xmm_xmmm64,
            VEX_Vfmsub213ps_ymm_ymm_ymmm256,
            VEX_Vfmsub213pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfmsub231ss_xmm_xmm_xmmm32,
            VEX_Vfmsub231sd_xmm_xmm_xmmm64,
            VEX_Vfmsub231ps_ymm_ymm_ymmm256,
            VEX_Vfmsub231pd_ymm_ymm_ymmm256,
        ],
    ],
    [
        [
            VEX_Vfnmadd132ss_xmm_xmm_xmmm32,
            VEX_Vfnmadd132sd_xmm_xmm_xmmm64,
            VEX_Vfnmadd132ps_ymm_ymm_ymmm256,
            VEX_Vfnmadd132pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmadd213ss_xmm_xmm_xmmm32,
            VEX_Vfnmadd213sd_xmm_xmm_xmmm64,
            VEX_Vfnmadd213ps_ymm_ymm_ymmm256,
            VEX_Vfnmadd213pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmadd231ss_xmm_xmm_xmmm32,
            VEX_Vfnmadd231sd_xmm_xmm_xmmm64,
            VEX_Vfnmadd231ps_ymm_ymm_ymmm256,
            VEX_Vfnmadd231pd_ymm_ymm_ymmm256,
        ],
    ],
    [
        [
            VEX_Vfnmsub132ss_xmm_xmm_xmmm32,
            VEX_Vfnmsub132sd_xmm_xmm_xmmm64,
            VEX_Vfnmsub132ps_ymm_ymm_ymmm256,
            VEX_Vfnmsub132pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmsub213ss_xmm_xmm_xmmm32,
            VEX_Vfnmsub213sd_xmm_xmm_xmmm64,
            VEX_Vfnmsub213ps_ymm_ymm_ymmm256,
            VEX_Vfnmsub213pd_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmsub231ss_xmm_xmm_xmmm32,
            VEX_Vfnmsub231sd_xmm_xmm_xmmm64,
            VEX_Vfnmsub231ps_ymm_ymm_ymmm256,
            VEX_Vfnmsub231pd_ymm_ymm_ymmm256,
        ],
    ],
];

//! skip clang-22: it translates `vloada_half3` as `vload_half3`

// 1 + 2^-11 lies halfway between two halves. An aligned vector of three takes the room of four.
//! run halves global=1
//!   float[4] 1.00048828125 -70000 0 0 -> 1.0009765625 -65504 0 1
//!   ushort[8] -> 0x3c00 0xfc00 0x3c00 0xfbff 0x3c01 0xfbff 0 0
kernel void halves(global float4 *p, global half *h) {
    vstore_half2((*p).xy, 0, h), vstore_half2_rtz((*p).xy, 1, h), vstorea_half3_rtp((*p).xyz, 1, h);
    *p = (float4)(vloada_half3(1, h), vload_half(2, h));
}

// Vector types: swizzles, comparisons, casts of bits, and three components in the room of four.

//! run swizzles global=19
//!   int[304] -> crc32 5d914967
//!   int[304] random below 1000
kernel void swizzles(global int16 *out, global const int16 *in) {
    size_t i = get_global_id(0);
    int16 v = in[i];
    v.even = v.hi - v.lo.s76543210;
    v.s05a = v.sfff * (int3)(1, v.s12);
    v.hi.lo = v.s0123 < v.s4567 ? v.s89ab : (int4)(v.sc);
    out[i] = v + (int16)(v.odd > 500, !(v.lo & 1));
}

//! run three_components global=5
//!   float[15] -> 18 16 116 22 56 516 26 96 916 30 136 1316 34 176 1716
//!   float[20] 0..20
//!   float 1 10 100 0
kernel void three_components(global float *out, global const float3 *in, float3 scale) {
    size_t i = get_global_id(0);
    vstore3(in[i].zxy * scale + sizeof(float3), i, out);
}

//! run bits global=23
//!   ulong[92] -> crc32 bbb77a3b
//!   uchar[368] random
kernel void bits(global ulong4 *out, global const uchar16 *in) {
    size_t i = get_global_id(0);
    uchar16 bytes = in[i];
    short4 shorts = as_short4(bytes.odd) >> (short4)(1, 2, 3, 4);
    uint2 words = as_uint2(as_ulong2(bytes).y) * as_uint(bytes.s3210);
    out[i] = (ulong4)(as_ulong(shorts), as_ulong(words), as_ulong2(bytes + bytes.sfedcba9876543210));
}

//! run indexed global=8
//!   int[8] -> 191 330 90 70 -90 -229 11 -69
//!   int 10 20 30 40
kernel void indexed(global int *out, int4 table) {
    uint i = get_global_id(0);
    uint4 order = (uint4)(i, i + 1, i * 3, 7 - i);
    int4 picked = shuffle2(table, -table, order);
    out[i] = picked.x + 2 * picked.y + 3 * picked.z + picked[i & 3] + any(picked < -35) + 100 * all(picked.xy > 0);
}

//! run by_value global=1
//!   long[8] -> -1 65535 -3 4 5 6 -7 8
//!   char -1
//!   ushort 65535
//!   char 1 2 -3 4
//!   long 4
//!   float 0 5
//!   int 0..16
//!   double -7
//!   uchar 0 0 8 0
kernel void by_value(global long *o, char a, ushort b, char4 c, long d, float2 e, int16 f, double g, uchar3 h) {
    o[0] = a, o[1] = b, o[2] = c.z, o[3] = d, o[4] = e.y, o[5] = f.s6, o[6] = g, o[7] = h.z;
}

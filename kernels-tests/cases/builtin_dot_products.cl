//! options -cl-std=CL3.0
//! skip clang: clang declares the integer dot products only for a target that lists them
//! run dots global=1
//!   int[6] 0x01ff8002 0*5 -> 81414 16390 -16634 2147483647 -1 16397
kernel void dots(global uint *p) {
    uint packed = *p;
    uchar4 u = as_uchar4(packed);
    char4 s = as_char4(packed);
    p[0] = dot(u, u), p[1] = dot(s, s), p[2] = dot_4x8packed_us_int(packed, packed);
    p[3] = dot_acc_sat(s, s, INT_MAX - 5), p[4] = dot_acc_sat_4x8packed_uu_uint(packed, packed, -5u);
    p[5] = dot_acc_sat_4x8packed_ss_int(packed, packed, 7);
}

// What kernels borrow from clang and GNU C.
//! skip clang: neither route to SPIR-V can translate the overflow intrinsics

//! run extensions global=1
//!   int[14] -> 0 6 6 9 1 -2147483648 0 2147483646 1 0 0 -6 0x04030201 0x40102030
//!   int 2147483647
//!   int 3
kernel void extensions(global int *out, int most, int three) {
    int filled[] = { [1 ... 3] = 6, 9 };
    out[0] = filled[three - 3], out[1] = filled[1], out[2] = filled[three], out[3] = filled[4];
    int result;
    out[4] = __builtin_add_overflow(most, 1, &result), out[5] = result;
    out[6] = __builtin_sub_overflow(most, 1, &result), out[7] = result;
    uint product;
    out[8] = __builtin_mul_overflow((uint)three + 1, 1u << 30, &product), out[9] = product;
    out[10] = __builtin_mul_overflow(three, -2, &result), out[11] = result;
    out[12] = __builtin_bswap32(0x01020301 + three);
    out[13] = __builtin_rotateright32(0x10203040, three + 5);
}

// Exactly rounded arithmetic, comparisons with NaNs, and halves in memory.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

#define EXACT(T)                                                                                    \
    kernel void exact_##T(global T *out, global const T *left, global const T *right) {             \
        size_t i = get_global_id(0);                                                                \
        T a = left[i], b = right[i];                                                                \
        global T *o = out + 10 * i;                                                                 \
        o[0] = a + b, o[1] = a - b, o[2] = a * b, o[3] = a * b + a, o[4] = fma(a, b, a), o[5] = -a; \
        o[6] = floor(a * 9), o[7] = rint(b * 9), o[8] = fmin(a, b), o[9] = copysign(a, b);          \
    }

//! run exact_float global=45
//!   float[450] -> crc32 e42cc1f3
//!   float[45] random
//!   float[45] random
EXACT(float)

//! run exact_double global=45
//!   double[450] -> crc32 ddfa6fc8
//!   double[45] random
//!   double[45] random
EXACT(double)

//! run comparisons global=8
//!   int[8] -> 675 620 90 480*3 2138 1114
//!   float[8] 1 2 2 nan 1 nan 0 inf
//!   float[8] 2 1 2 1 nan nan -0.0 inf
kernel void comparisons(global int *out, global const float *left, global const float *right) {
    size_t i = get_global_id(0);
    float a = left[i], b = right[i];
    out[i] = (a < b) | (a <= b) << 1 | (a > b) << 2 | (a >= b) << 3 | (a == b) << 4 | (a != b) << 5 | !(a < b) << 6
        | !(a >= b) << 7 | isunordered(a, b) << 8 | islessgreater(a, b) << 9 | isinf(a) << 10 | signbit(b) << 11;
}

//! run functions global=4
//!   float[24] -> 0.16666667 0.24740396 0.9689125 -0.6074936 0.5 256.00003 0.33333334 0.841471 0.5403023 0.36787945
//!   | 0.5 1.0000001 0.52704626 0.5984722 -0.80114365 0.9983758 0.625 0.4 1.8257419 -0.9880316 0.15425146 3.4011974
//!   | 0.9375 900 within 2e-6
//!   float[4] 0.25 1 2.5 30
kernel void functions(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    float x = in[i], cosine;
    int exponent;
    global float *o = out + 6 * i;
    o[0] = sqrt(x) / 3, o[1] = sincos(x, &cosine), o[2] = cosine, o[3] = log(x) + exp(-x);
    o[4] = frexp(x, &exponent), o[5] = pown(x, exponent - 3);
}

//! run halves global=21
//!   ushort[105] -> crc32 2c170218
//!   half[84] random
kernel void halves(global half *out, global const half *in) {
    size_t i = get_global_id(0);
    float4 v = vload_half4(i, in);
    vstore_half4(v * v.wzyx, i, out);
    vstore_half_rtz(vload_half(i, in) * 3, 84 + i, out);
}

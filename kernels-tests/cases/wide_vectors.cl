// Kernels whose own vector types may fill the lanes, in place of their work-items.

//! run across_a_barrier global=3 local=3
//!   long[24] -> 10..18 10..18 10..18
//!   long[8] 10..18
kernel void across_a_barrier(global long8 *out, global const long8 *in) {
    long8 shared = *in;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = shared;
}

//! run running_sum global=1 local=1
//!   int[24] 0..24 -> 0..8 8..24:2 24..48:3
//!   int 3
kernel void running_sum(global int8 *p, int count) {
    int8 sum = 0;
    for (int i = 0; i < count; i++) p[i] = sum += p[i];
}

//! run overwritten_between_loads global=1 local=1
//!   int[9] 0..9 -> 2..16:2 15 8
kernel void overwritten_between_loads(global int *p) {
    int8 first = vload8(0, p), second = vload8(0, p + 1);
    vstore8(first + 1, 0, p);
    vstore8(vload8(0, p) + second - (int8)(0, 0, 0, 0, 0, 0, 0, 1), 0, p);
}

//! run rows_of_products global=1,4 local=1,4
//!   float[64] -> 16..32 48..96:3 80..160:5 112..224:7
//!   float[8] 0 1 0 3 0 5 0 7
//!   float[32] 0..32
//!   int 2
kernel void rows_of_products(global float16 *c, global const float *a, global const float16 *b, int n) {
    size_t row = get_global_id(1);
    float16 sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k];
    c[row] = sum;
}

//! run three_byte_pixels global=40 local=40
//!   int[40] -> 131328..8026128:197379
//!   uchar[120] 0..120
kernel void three_byte_pixels(global int *out, global const uchar *rgb) {
    size_t i = get_global_id(0);
    out[i] = rgb[3 * i] | rgb[3 * i + 1] << 8 | rgb[3 * i + 2] << 16;
}

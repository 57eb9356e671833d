// Kernels bound by memory: one pass over their data.

//! run saxpy global=8388608
//!   float[8388608] -> anything
//!   float[8388608] random
//!   float[8388608] random
//!   float 2.5
//!   int 8388608
kernel void saxpy(global float *out, global const float *x, global const float *y, float a, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = a * x[i] + y[i];
}

#define TILE 16
//! run transpose global=2000,2000 local=16,16
//!   float[4000000] -> anything
//!   float[4000000] random
//!   int 2000
kernel void transpose(global float *out, global const float *in, int n) {
    local float tile[TILE][TILE + 1];
    int lx = get_local_id(0), ly = get_local_id(1);
    int bx = get_group_id(0) * TILE, by = get_group_id(1) * TILE;
    tile[ly][lx] = in[(by + ly) * n + bx + lx];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(bx + ly) * n + by + lx] = tile[lx][ly];
}

//! run heat3d global=128,128,128 local=32,4,2
//!   double[2097152] -> anything
//!   double[2097152] random
//!   int 128
//!   double 0.1
kernel void heat3d(global double *out, global const double *in, int n, double k) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    int i = (z * n + y) * n + x;
    if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) {
        out[i] = in[i];
        return;
    }
    double around = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n];
    out[i] = in[i] + k * (around - 6.0 * in[i]);
}

//! run tone_map global=2073600
//!   uchar[8294400] -> anything
//!   uchar[8294400] random
//!   float 0.75
kernel void tone_map(global uchar4 *out, global const uchar4 *in, float gain) {
    size_t i = get_global_id(0);
    float4 p = convert_float4(in[i]);
    float luma = dot(p.xyz, (float3)(0.25f, 0.5f, 0.25f));
    p.xyz = mix((float3)luma, p.xyz, gain);
    out[i] = convert_uchar4_sat_rte(p);
}

//! run blur global=1280,720 local=16,16
//!   float[921600] -> anything
//!   float[921600] random
//!   float[49] random
//!   int 3
//!   int 1280
//!   int 720
kernel void blur(global float *out, global const float *in, constant float *weight, int radius, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += in[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)]
                 * weight[(dy + radius) * (2 * radius + 1) + dx + radius];
    out[y * w + x] = sum;
}

// Small enough for an interpreter. The launches are written as in kernels-tests/cases/.

//! run saxpy global=262144 local=256
//!   float[262144] random
//!   float[262144] random
kernel void saxpy(global float *y, global const float *x) {
    y[get_global_id(0)] += 2 * x[get_global_id(0)];
}

//! run stencil global=256,256 local=16,16
//!   float[65536]
//!   float[66564] random
kernel void stencil(global float *out, global const float *in) {
    int x = get_global_id(0), y = get_global_id(1), at = (y + 1) * 258 + x + 1;
    out[y * 256 + x] = in[at - 258] + in[at - 1] - 4 * in[at] + in[at + 1] + in[at + 258];
}

//! run tiled_product global=96,96 local=16,16
//!   float[9216]
//!   float[9216] random
//!   float[9216] random
kernel void tiled_product(global float *c, global const float *a, global const float *b) {
    local float left[16][16], right[16][16];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < 96; start += 16) {
        left[y][x] = a[row * 96 + start + x];
        right[y][x] = b[(start + y) * 96 + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * 96 + column] = sum;
}

//! run reduction global=65536 local=256
//!   int[256]
//!   int[65536] random below 100
kernel void reduction(global int *sums, global const int *in) {
    local int shared[256];
    int id = get_local_id(0);
    shared[id] = in[get_global_id(0)];
    for (int step = 128; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step)
            shared[id] += shared[id + step];
    }
    if (id == 0)
        sums[get_group_id(0)] = shared[0];
}

//! run histogram global=16384 local=256
//!   int[256]
//!   uchar[262144] random
kernel void histogram(global int *bins, global const uchar *in) {
    local int counts[256];
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < 262144; i += get_global_size(0))
        atomic_inc(&counts[in[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[get_local_id(0)], counts[get_local_id(0)]);
}

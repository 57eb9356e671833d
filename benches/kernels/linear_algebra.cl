// Dense and sparse products, written the way GPU programmers write them.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

//! run gemm_naive global=560,560 local=16,16
//!   float[313600] -> anything
//!   float[313600] random
//!   float[313600] random
//!   int 560
kernel void gemm_naive(global float *c, global const float *a, global const float *b, int n) {
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

#define TILE 16
//! run gemm_tiled global=560,560 local=16,16
//!   float[313600] -> anything
//!   float[313600] random
//!   float[313600] random
//!   int 560
kernel void gemm_tiled(global float *c, global const float *a, global const float *b, int n) {
    local float ta[TILE][TILE], tb[TILE][TILE];
    int lx = get_local_id(0), ly = get_local_id(1);
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int t = 0; t < n; t += TILE) {
        ta[ly][lx] = a[row * n + t + lx];
        tb[ly][lx] = b[(t + ly) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += ta[ly][k] * tb[k][lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}

//! run gemv_rows global=2560 local=128
//!   float[2560] -> anything
//!   float[6553600] random
//!   float[2560] random
//!   int 2560
kernel void gemv_rows(global float *y, global const float *a, global const float *x, int n) {
    int row = get_global_id(0);
    float sum = 0.0f;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * x[k];
    y[row] = sum;
}

//! run gemv_columns global=2560 local=128
//!   float[2560] -> anything
//!   float[6553600] random
//!   float[2560] random
//!   int 2560
kernel void gemv_columns(global float *y, global const float *a, global const float *x, int n) {
    int col = get_global_id(0);
    float sum = 0.0f;
    for (int k = 0; k < n; k++) sum += a[k * n + col] * x[k];
    y[col] = sum;
}

//! run spmv global=131072 local=128
//!   float[131072] -> anything
//!   int[131073] 0..2097153:16
//!   int[2097152] random below 131072
//!   float[2097152] random
//!   float[131072] random
kernel void spmv(global float *y, global const int *start, global const int *column,
                 global const float *value, global const float *x) {
    int row = get_global_id(0);
    float sum = 0.0f;
    for (int k = start[row]; k < start[row + 1]; k++) sum += value[k] * x[column[k]];
    y[row] = sum;
}

static void add_atomically(volatile global double *at, double amount) {
    ulong seen = as_ulong(*at), expected;
    do {
        expected = seen;
        seen = atom_cmpxchg((volatile global ulong *)at, expected, as_ulong(as_double(expected) + amount));
    } while (seen != expected);
}

// A stack of small products accumulated into shared blocks: one work-group per product.
#define M 23
//! run block_products global=64000 local=32
//!   double[105800] -> anything
//!   double[105800] random
//!   double[105800] random
//!   int[6000] random below 200
kernel void block_products(global double *c, global const double *a, global const double *b,
                           global const int *stack) {
    local double block[M * M];
    int row = get_local_id(0);
    global const int *job = stack + 3 * get_group_id(0);
    for (int i = row; i < M * M; i += get_local_size(0)) block[i] = b[job[1] * M * M + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row >= M) return;
    double mine[M];
    for (int k = 0; k < M; k++) mine[k] = a[(job[0] * M + k) * M + row];
    for (int col = 0; col < M; col++) {
        double sum = 0.0;
        for (int k = 0; k < M; k++) sum = fma(mine[k], block[col * M + k], sum);
        add_atomically(c + (job[2] * M + col) * M + row, sum);
    }
}

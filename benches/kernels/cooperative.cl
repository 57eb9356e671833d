// Kernels whose work-items cooperate through local memory and barriers.

//! run reduce_tree global=4194304 local=256
//!   float[16384] -> anything
//!   float[4194304] random
//!   local 1024
kernel void reduce_tree(global float *partial, global const float *in, local float *scratch) {
    uint lid = get_local_id(0);
    scratch[lid] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint s = get_local_size(0) / 2; s > 0; s >>= 1) {
        if (lid < s) scratch[lid] += scratch[lid + s];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid == 0) partial[get_group_id(0)] = scratch[0];
}

// Sum, minimum and maximum in one pass, with a grid-stride loop.
//! run reduce_three global=16384 local=256
//!   int[3] 0 0x7fffffff 0x80000000 -> anything
//!   int[6000011] random below 300
//!   uint 6000011
kernel void reduce_three(global int *out, global const int *in, uint n) {
    local int sums[256], lows[256], highs[256];
    uint lid = get_local_id(0);
    int sum = 0, low = INT_MAX, high = INT_MIN;
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) {
        sum += in[i];
        low = min(low, in[i]);
        high = max(high, in[i]);
    }
    sums[lid] = sum, lows[lid] = low, highs[lid] = high;
    for (uint s = 128; s > 0; s >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < s) {
            sums[lid] += sums[lid + s];
            lows[lid] = min(lows[lid], lows[lid + s]);
            highs[lid] = max(highs[lid], highs[lid + s]);
        }
    }
    if (lid == 0) {
        atomic_add(out, sums[0]);
        atomic_min(out + 1, lows[0]);
        atomic_max(out + 2, highs[0]);
    }
}

//! run scan_groups global=2097152 local=256
//!   int[2097152] -> anything
//!   int[2097152] random below 100
//!   local 1024
kernel void scan_groups(global int *out, global const int *in, local int *scratch) {
    int lid = get_local_id(0);
    scratch[lid] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 1; step < get_local_size(0); step *= 2) {
        int before = lid >= step ? scratch[lid - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        scratch[lid] += before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = scratch[lid];
}

//! run histogram global=8192 local=128
//!   uint[256] -> anything
//!   uchar[8388608] random
//!   uint 8388608
kernel void histogram(global uint *bins, global const uchar *in, uint n) {
    local uint mine[256];
    for (uint b = get_local_id(0); b < 256; b += get_local_size(0)) mine[b] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&mine[in[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint b = get_local_id(0); b < 256; b += get_local_size(0)) atomic_add(&bins[b], mine[b]);
}

//! run bitonic_groups global=524288 local=256
//!   uint[524288] -> anything
//!   uint[524288] random
//!   local 1024
kernel void bitonic_groups(global uint *out, global const uint *in, local uint *keys) {
    uint lid = get_local_id(0), size = get_local_size(0);
    keys[lid] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint run = 2; run <= size; run <<= 1)
        for (uint gap = run >> 1; gap > 0; gap >>= 1) {
            uint own = keys[lid], other = keys[lid ^ gap];
            bool keep_low = ((lid & run) == 0) == ((lid & gap) == 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            keys[lid] = keep_low ? min(own, other) : max(own, other);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    out[get_global_id(0)] = keys[lid];
}

static float fold(local float *scratch, float value, bool by_max) {
    int lid = get_local_id(0);
    scratch[lid] = value;
    for (int s = get_local_size(0) / 2; s > 0; s /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < s) scratch[lid] = by_max ? fmax(scratch[lid], scratch[lid + s]) : scratch[lid] + scratch[lid + s];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float result = scratch[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}

//! run softmax global=262144 local=128
//!   float[2048000] -> anything
//!   float[2048000] random between 0 8
//!   int 1000
//!   local 512
kernel void softmax(global float *out, global const float *in, int width, local float *scratch) {
    in += get_group_id(0) * width, out += get_group_id(0) * width;
    int lid = get_local_id(0), step = get_local_size(0);
    float top = -INFINITY, total = 0.0f;
    for (int i = lid; i < width; i += step) top = fmax(top, in[i]);
    top = fold(scratch, top, true);
    for (int i = lid; i < width; i += step) total += out[i] = exp(in[i] - top);
    total = fold(scratch, total, false);
    for (int i = lid; i < width; i += step) out[i] /= total;
}

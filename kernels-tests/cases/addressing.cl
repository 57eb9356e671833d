// Patterns of access that a vectoriser treats specially, and their near misses.

//! run strides global=43
//!   int[129] -> crc32 52eb5e3d
//!   int[400] random below 1000
//!   int 7
kernel void strides(global int *out, global const int *in, int stride) {
    int i = get_global_id(0);
    out[3 * i + 1] = in[2 * i] + in[2 * i + 1] * in[42 - i] - in[i * stride] + in[i / 2] + in[i ^ 5] + in[stride];
    out[3 * (42 - i)] = in[in[i] % 400] + in[min(i + 3, 42)] + in[max(i - 3, 0)] + in[i % 16];
}

// A narrow index wraps in the middle of a vector.
//! run wrapping global=40
//!   int[40] -> crc32 eb3fa20c
//!   int[256] 0..256
//!   uint 4294967285
kernel void wrapping(global int *out, global const int *in, uint start) {
    uint i = get_global_id(0);
    uchar small = i + 243;
    char negative = i + 119;
    out[i] = in[small] + 256 * (in + 128)[negative] + (start + i < 100 ? 65536 * in[start + i] : 0);
}

//! run narrow_and_wide global=53
//!   uchar[53] -> crc32 cedeb03d
//!   short[53] random -> crc32 f2fd5cb2
//!   double[53] random below 99 -> crc32 d54d3745
kernel void narrow_and_wide(global uchar *bytes, global short *shorts, global double *doubles) {
    size_t i = get_global_id(0);
    if (shorts[i] & 4) bytes[i] = shorts[i] >> 3;
    else doubles[i] += shorts[i];
    if (doubles[i] > 50) shorts[i] = bytes[i] - 7;
}

//! run grid_stride global=24 local=8
//!   int[24] -> crc32 f727a4df
//!   int[1001] random below 100 -> crc32 b0b5c564
//!   int 1001
kernel void grid_stride(global int *sums, global int *data, int count) {
    int sum = 0;
    for (int at = get_global_id(0); at < count; at += get_global_size(0)) data[at] = sum += data[at];
    sums[get_global_id(0)] = sum;
}

//! run product global=19,13
//!   float[247] -> crc32 0426d42f
//!   float[221] random below 10
//!   float[323] random below 10
//!   int 17
kernel void product(global float *c, global const float *a, global const float *b, int depth) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    float sum = 0;
    for (int k = 0; k < depth; k++) sum += a[y * depth + k] * b[k * width + x];
    c[y * width + x] = sum;
}

// Two pointers that the compiler cannot tell apart.
//! run aliased global=20
//!   int[20] -> 7*20
//!   int 0
kernel void aliased(global int *data, int zero) {
    global int *mine = data + get_global_id(0);
    global uchar *same = (global uchar *)(mine + zero);
    *mine = 1;
    *same = 5;
    *mine += 2;
}

//! run walked global=18
//!   long[18] -> crc32 3a8fa84a
//!   int[200] random below 9
kernel void walked(global long *out, global const int *in) {
    global const int *start = in + 3 * get_global_id(0), *at = start;
    while (at < in + 190 && *at != 0) at += *at;
    out[get_global_id(0)] = (at - start) * 2 + ((ulong)at % 8 == (ulong)start % 8);
}

// The first lane's index wraps, but that lane is inactive. The pointer comes from memory, so that nothing is
// known of its object's size.
//! run before_each global=32 local=32
//!   int[32] -> 0 0..31
//!   int[32] 0..32
//!   uint 0
kernel void before_each(global int *out, global const int *in, uint start) {
    global const int *volatile hidden = in;
    uint narrow = (ushort)get_local_id(0), wide = start + get_local_id(0);
    if (narrow != 0) out[narrow] = 2 * hidden[narrow - 1] - hidden[wide - 1] + hidden[min(wide - 1, 30u)] - (narrow - 1);
}

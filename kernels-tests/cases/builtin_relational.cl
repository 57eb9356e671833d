// True is 1 for a scalar and -1 in a vector, where `select` reads only the top bit.
//! run truth global=1
//!   float[4] 1 nan inf 1e-40
//!   int[24] -> -1 0 0 0  0 -1 0 0  -1 0 0 -1  0 0 -1 -1  1 1 0 20  10 20 10 20
kernel void truth(global const float4 *p, global int4 *out) {
    float4 v = *p;
    out[0] = isnormal(v), out[1] = isunordered(v, v), out[2] = isfinite(v), out[3] = islessgreater(v, (float4)1);
    out[4] = (int4)(isinf(v.z), any(isnan(v)), all(isnan(v)), select(10, 20, (int)v.x));
    out[5] = select((int4)10, (int4)20, (int4)(1, -1, 0, INT_MIN) * (int)v.x);
}

//! run shuffles global=1
//!   uint[8] 10 11 12 13  7 0 9 6 -> 13 10 11 12  26 10 11 24
kernel void shuffles(global uint4 *p) {
    uint4 v = p[0], mask = p[1];
    p[0] = shuffle(v, mask), p[1] = shuffle2(v, 2 * v, mask);
}

//! run plain global=1
//!   float[20] 1 2 2 0 0*16 -> 1 2 2 0  9 3 5 3  0.33333334 0.6666667 0.6666667 0  0 2 -2 0  0*4 within 1e-6
kernel void plain(global float4 *p) {
    float4 v = p[0];
    p[1] = (float4)(dot(v, v), length(v.xyz), distance(v.xy, (float2)(4, 6)), fast_length(v));
    p[2] = normalize(v), p[3] = cross(v, (float4)(1, 0, 0, 7)), p[4] = fast_normalize(v * 0);
}

// Squares that overflow or vanish, infinities, zeros and NaNs. Each length is given over the first component.
//! run extremes global=6
//!   float[12] 3e30 4e30  3e-30 -4e-30  inf 5  -inf inf  0 0  nan 1
//!   | -> 0.6 0.8  0.6 -0.8  1 0  -0.70710677 0.70710677  0 0  nan nan within 1e-6
//!   float[6] -> 1.6666666 1.6666666 nan nan nan nan within 1e-6
kernel void extremes(global float2 *p, global float *lengths) {
    size_t i = get_global_id(0);
    lengths[i] = length(p[i]) / p[i].x;
    p[i] = normalize(p[i]);
}

// Shrinking a huge vector must not lose a small component.
//! run lopsided global=1
//!   float[2] 0x60000000 0x23800001 -> 1 0x03000001
kernel void lopsided(global float2 *p) { *p = normalize(*p); }

//! run common global=1
//!   float[16] -2 0.25 nan -0.0 0*12 -> -1 1 0 -0.0  0 0.25 0 0  0 1 1 1  0.15625 2.5 -2 0.25
kernel void common(global float4 *p) {
    float4 v = p[0];
    p[0] = sign(v), p[1] = fabs(clamp(v, 0.0f, 1.0f)), p[2] = step(0.0f, v);
    p[3] = (float4)(smoothstep(0.0f, 1.0f, v.y), mix(2.0f, 4.0f, v.y), maxmag(v.x, v.y), fmin(v.z, v.y));
}

// Arguments of mixed types pick the overload that clang picks. Each result's size tells which.
//! run overloads global=1
//!   int[10] -> 16 4 8 4 4 4 16 4 8 2
kernel void overloads(global int *p) {
    float4 v = p[0];
    float f = p[0];
    double d = p[0];
    char c = p[0];
    int i = p[0], sizes[] = {
        sizeof fmax(v, 0), sizeof pow(f, 2), sizeof pow(d, 2), sizeof fmin(f, c), sizeof min(i, 1),
        sizeof native_exp(d), sizeof mix(v, v, 0.5f), sizeof mul24(c, i), sizeof isnan((float2)f), sizeof abs((short)i),
    };
    for (int at = 0; at < 10; at++) p[at] = sizes[at];
}

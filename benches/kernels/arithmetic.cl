// Kernels bound by arithmetic, some with divergent control flow.

//! run nbody global=4096 local=128
//!   float[16384] -> anything
//!   float[16384] random between 0 1
//!   int 4096
kernel void nbody(global float4 *force, global const float4 *body, int n) {
    float4 me = body[get_global_id(0)];
    float3 pull = 0.0f;
    for (int j = 0; j < n; j++) {
        float3 d = body[j].xyz - me.xyz;
        float inverse = rsqrt(dot(d, d) + 0.01f);
        pull += d * (body[j].w * inverse * inverse * inverse);
    }
    force[get_global_id(0)] = (float4)(pull, 0.0f);
}

//! run mandelbrot global=768,768
//!   int[589824] -> anything
//!   int 768
//!   float 0.00390625
//!   int 200
kernel void mandelbrot(global int *steps, int width, float scale, int limit) {
    int px = get_global_id(0), py = get_global_id(1), n = 0;
    float cx = px * scale - 2.0f, cy = py * scale - 1.5f, x = 0.0f, y = 0.0f;
    while (n < limit && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
        n++;
    }
    steps[py * width + px] = n;
}

static float normal_cdf(float x) { return 0.5f * erfc(-x * M_SQRT1_2_F); }

//! run black_scholes global=2097152
//!   float[2097152] -> anything
//!   float[2097152] random between 5 55
//!   float[2097152] random between 5 55
//!   float[2097152] random between 0.25 5.25
//!   float 0.02
//!   float 0.3
kernel void black_scholes(global float *call, global const float *spot, global const float *strike,
                          global const float *years, float rate, float vol) {
    size_t i = get_global_id(0);
    float spread = vol * sqrt(years[i]);
    float d1 = (log(spot[i] / strike[i]) + (rate + 0.5f * vol * vol) * years[i]) / spread;
    call[i] = spot[i] * normal_cdf(d1) - strike[i] * exp(-rate * years[i]) * normal_cdf(d1 - spread);
}

//! run waves global=524288
//!   double[524288] -> anything
//!   double[524288] random between 0.01 10
kernel void waves(global double *out, global const double *in) {
    double x = in[get_global_id(0)];
    out[get_global_id(0)] = sin(3.0 * x) * exp(-x) + pow(x, 1.7) * atan2(x, 1.5);
}

//! run nearest_centre global=100096 local=256
//!   int[100096] -> anything
//!   float[2001920] random
//!   float[480] random
//!   int 100096
//!   int 24
//!   int 20
kernel void nearest_centre(global int *label, global const float *point, global const float *centre,
                           int points, int centres, int dims) {
    int p = get_global_id(0), best = 0;
    float least = FLT_MAX;
    for (int c = 0; c < centres; c++) {
        float distance = 0.0f;
        for (int d = 0; d < dims; d++) {
            float gap = point[d * points + p] - centre[c * dims + d];
            distance += gap * gap;
        }
        if (distance < least) least = distance, best = c;
    }
    label[p] = best;
}

#define QUARTER(a, b, c, d)                                                 \
    s[a] += s[b], s[d] = rotate(s[d] ^ s[a], 16u), s[c] += s[d], s[b] = rotate(s[b] ^ s[c], 12u), \
    s[a] += s[b], s[d] = rotate(s[d] ^ s[a], 8u), s[c] += s[d], s[b] = rotate(s[b] ^ s[c], 7u)

//! run cipher_rounds global=524288 local=256
//!   uint[524288] -> anything
//!   uint[16] random
//!   int 10
kernel void cipher_rounds(global uint *out, constant uint *key, int rounds) {
    uint s[16], folded = 0;
    for (int i = 0; i < 16; i++) s[i] = key[i];
    s[12] = get_global_id(0);
    for (int r = 0; r < rounds; r++) {
        QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
        QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
    }
    for (int i = 0; i < 16; i++) folded ^= s[i];
    out[get_global_id(0)] = folded;
}

//! run binary_search global=524288
//!   int[524288] -> anything
//!   int[100000] 0..1000000:10
//!   int[524288] random below 1000000
//!   int 100000
kernel void binary_search(global int *found, global const int *sorted, global const int *wanted, int n) {
    int key = wanted[get_global_id(0)], low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    found[get_global_id(0)] = low;
}

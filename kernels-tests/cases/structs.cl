// Structs and unions: as kernel arguments, through calls, in memory, and packed.

typedef struct {
    char tag;
    short steps[3];
    double scale;
    int2 pair;
} Mixed;

//! run by_value global=6
//!   int[6] -> 208 213 218 208 213 218
//!   char 3 0x77 short 10 20 30 double 0.5 int 100 200
kernel void by_value(global int *out, Mixed m) {
    size_t i = get_global_id(0);
    out[i] = m.tag + m.steps[i % 3] * m.scale + m.pair.y;
}

// Each work-item changes a copy of its own.
//! run changed_argument global=20 local=20
//!   int[20] -> 140 142 146 143 148 155 146 154 164 149 160 173 152 166 182 155 172 191 158 178
//!   char 3 0 short 10 20 30 double 0.5 int 100 200
kernel void changed_argument(global int *out, Mixed m) {
    int i = get_global_id(0);
    m.steps[i % 3] += i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = m.steps[0] + 2 * m.steps[1] + 3 * m.steps[2];
}

typedef struct {
    int values[100];
    int count;
} Large;

__attribute__((noinline)) Large reversed(Large in) {
    Large out = {{0}, in.count};
    for (int i = 0; i < in.count; i++) out.values[in.count - 1 - i] = in.values[i];
    in.values[0] = -1;
    return out;
}

//! run through_calls global=18
//!   int[18] -> 0 4005 8010 12015 16020 20025 24030 28035 32040 36045 40050 44055 48060 52065 56070 60075 64080 68085
//!   int 0..100 0
kernel void through_calls(global int *out, Large large) {
    int i = get_global_id(0);
    large.count = 5 * i + 1;
    Large back = reversed(large);
    out[i] = back.values[0] + 1000 * back.values[i] + large.values[0] + back.values[99];
}

typedef struct __attribute__((packed)) {
    uchar a;
    uint b;
    ushort c;
} Packed;

//! run packed global=17
//!   uchar[119] random -> crc32 c4d7d3db
kernel void packed(global Packed *items) {
    global Packed *item = items + get_global_id(0);
    Packed copy = *item;
    copy.b += copy.a * copy.c;
    copy.a = sizeof copy;
    *item = copy;
}

typedef struct {
    float x, y, z;
} Point;

Point farther(Point a, Point b) { return a.x + a.y + a.z > b.x + b.y + b.z ? a : b; }

//! run chosen global=33
//!   float[99] -> crc32 dcccac7a
//!   float[198] random below 100
kernel void chosen(global Point *out, global const Point *in) {
    size_t i = get_global_id(0);
    out[i] = farther(in[2 * i], in[2 * i + 1]);
}

//! run punned global=4
//!   uint[4] -> 1065353279 3221274624 1042284606 0
//!   float[4] 1 -2 0.15625 0
kernel void punned(global uint *out, global const float *in) {
    size_t i = get_global_id(0);
    union {
        float real;
        uint whole;
        uchar bytes[4];
    } value = {in[i]};
    value.bytes[i & 1] = value.bytes[3];
    out[i] = value.whole;
}

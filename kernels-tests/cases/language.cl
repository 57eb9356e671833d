// Corners of the language where the front end decides what a kernel computes.
//! options -cl-std=CL3.0

typedef struct { int x, y; } Point;
typedef struct { char tag; Point at[2]; union { int i; uchar bytes[4]; }; } Shape;

constant Shape shapes[] = { 'a', 1, 2, 3, 4, 5, [2] = { .at[1].y = 9, 0x01020304 }, [0].at[0] = { 7 } };
constant char greeting[] = "hi\n";
constant char *constant tail = greeting + 1;
constant int4 mixed = (int4)((int2)(1, 2), 3, 4) * 2;

//! run initializers global=1
//!   int[15] -> 3 97 7 0 4 5 0 9 4 105 8 0 6 11 30
//!   int 2
kernel void initializers(global int *out, int two) {
    *out++ = sizeof shapes / sizeof *shapes;
    *out++ = shapes[two - 2].tag;
    *out++ = shapes[0].at[0].x;
    *out++ = shapes[0].at[0].y;
    *out++ = shapes[0].at[1].y;
    *out++ = shapes[0].i;
    *out++ = shapes[1].at[two - 1].x;
    *out++ = shapes[two].at[1].y;
    *out++ = shapes[two].bytes[0];
    *out++ = *tail;
    *out++ = mixed.w;
    Shape partial = { .at = { [1] = (Point){ two, 3 * two } } };
    *out++ = partial.tag + partial.at[0].y + partial.i;
    *out++ = partial.at[1].y;
    const int table[] = { 5, 7, 11, 13 };
    *out++ = table[two];
    int sum = 0;
    for (int round = 0; round < 3; round++) {
        int fresh[40] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6 };
        sum += fresh[two] += 7 + fresh[39]++;
    }
    *out = sum;
}

static Point swapped(Point p) { return (Point){ p.y, p.x }; }
static int spoil(Point copy, Point *original) { original->x = -1; return copy.x; }
static int bump(Point p) { return ++p.x; }
static int add_ten(int *to) { *to += 10; return 1; }

//! run values_and_order global=1
//!   int[10] -> 2 1 2 2 1 4 16 1 8 3
//!   int 1 2
kernel void values_and_order(global int *out, Point given) {
    Point p = given;
    p = swapped(p);
    out[0] = p.x, out[1] = p.y;
    out[2] = spoil(p, &p);
    out[3] = bump(given), out[4] = given.x;
    out[5] = (given.x ? swapped(given) : p).x * 2;
    int total = 5, calls = 0;
    total += add_ten(&total);
    out[6] = total;
    int pair[2] = { 0, 7 };
    pair[++calls]++;
    out[7] = calls, out[8] = pair[1];
    out[9] = (calls-- ?: 9) + (calls && ++calls) + (calls || ++calls) + calls;
}

//! run components global=1
//!   int[16] -> 4 20 2 10 -1 0 -1 0 77 513 44 -1 2 255 1 -128
//!   int 2
kernel void components(global int *out, int two) {
    int4 v = (int4)(1, two, 3, 4);
    v.wzyx = v;
    v.odd = (int2)(20, 10);
    vstore4(v, 0, out);
    vstore4(v < 5, 1, out);
    v[two - 2] = 77;
    out[8] = v.x;
    out[9] = as_short2((uchar4)(9, 9, 1, two)).y;
    out[10] = ((uchar2)(150) * (uchar)two).x;
    out[11] = ((int2)(bool)two).y;
    out[12] = ((int2)(1) << (31 + two)).x;
    uchar small = two - 3;
    out[13] = small++;
    bool flag = two;
    flag++;
    out[14] = flag;
    char wraps = 64;
    out[15] = wraps *= two;
}

//! run jumps global=8
//!   int[8] -> 1120 1130 1140 1160 1170 1180 1200 1210
kernel void jumps(global int *out) {
    int id = get_global_id(0), rounds = id / 3 + 1, total = 0;
    switch (id % 3) {
        do {
        case 2: total += 10;
        case 1: total += 10;
        case 0:;
            int step = 20;
            total += step;
        } while (--rounds);
    }
    switch (id) {
    case 0 ... 7: total += ({ int more = 1000; if (id > 9) goto done; more + 100; }); break;
    default: total = 0;
    }
done:
    out[id] = total;
}

// 1 + 2^-12, squared, has a last bit of 2^-24 that only a fused operation keeps.
//! run contraction_off global=1
//!   float[1] 1.000244140625 -> 0.00048828125
kernel void contraction_off(global float *x) {
#pragma OPENCL FP_CONTRACT OFF
    *x = *x * *x - 1;
}

/* Measures errors against the C library's long double functions. The test appends one MEASURE for each built-in. */
#define _GNU_SOURCE
#include <math.h>

typedef long double real;

/* In units of the last place. A NaN, an infinity or a zero must be met exactly, sign and all. */
static double error(real want, real got, int digits, int top) {
    real overflow = ldexpl(1, top + 1);
    if (isnan(want) || isnan(got)) return isnan(want) && isnan(got) ? 0 : INFINITY;
    if (!signbit(want) != !signbit(got)) return INFINITY;
    if (want == 0 || isinf(want)) return got == want ? 0 : INFINITY;
    if (isinf(got)) {
        if (fabsl(want) >= overflow) return 0;
        got = copysignl(overflow, got);
    }
    return fabsl(got - want) / ldexpl(1, fmax(ilogbl(want), 1 - top) - digits + 1);
}

static real sine_of_half_turns(real x) {
    real r = remainderl(x, 2);
    real s = sinl(M_PIl * (fabsl(r) > 0.5 ? copysignl(1, r) - r : r));
    return s == 0 ? copysignl(0, x) : s;
}

static real cosine_of_half_turns(real x) { return sinl(M_PIl * (0.5 - fabsl(remainderl(x, 2)))); }

static real positive_power(real x, real y) {
    int indeterminate = (y == 0 && (x == 0 || isinf(x))) || (x == 1 && isinf(y));
    return x < 0 || isnan(x) || isnan(y) || indeterminate ? NAN : powl(fabsl(x), y);
}

static real root(real x, int n) {
    if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;
    return copysignl(powl(fabsl(x), 1.0L / n), n % 2 ? x : 1);
}

static real neighbour(real x, real y, int digits, int top) {
    if (isnan(x) || isnan(y)) return NAN;
    if (x == y) return y;
    if (isinf(x)) x = copysignl(ldexpl(1, top + 1), x), y = 0;
    real step = ldexpl(1, fmax(ilogbl(nextafterl(x, y)), 1 - top) - digits + 1);
    return copysignl(x < y ? x + step : x - step, x == 0 ? y : x);
}

#define MEASURE(index, formula)                                                      \
    double measure_##index(double x_, double y_, double got, int digits, int top) {  \
        real x = x_, y = y_;                                                         \
        int n = fabsl(y) < 2e9 ? y : 0, e = 0;                                       \
        return error((formula), got, digits, top);                                   \
    }

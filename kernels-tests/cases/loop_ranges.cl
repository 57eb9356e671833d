// What the optimiser may conclude about a loop's counter.

// The counter starts past its limit, and a break ends the loop.
//! run past_limit global=4
//!   int[4] -> 26*4
//!   int 1
//!   int 3
kernel void past_limit(global int *p, int limit, int inner) {
    int sum = 0;
    for (int i = 5; i != limit; i++) {
        sum += i;
        if (i > 7) break;
        for (int j = 0; j < inner + p[get_global_id(0)]; j++) sum += p[get_global_id(0)];
    }
    p[get_global_id(0)] = sum;
}

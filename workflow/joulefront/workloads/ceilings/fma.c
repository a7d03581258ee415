/* Independent chains of fused multiply-adds, all in registers. */
#include <omp.h>

#include "vector.h"

/* More chains than latency times pipes, and fewer than there are registers. */
#if defined(__AVX512F__) || defined(__aarch64__)
enum { CHAINS = 24 };
#else
enum { CHAINS = 12 };
#endif

/* Grows the numbers 1, 2, 3, ... by x += rate * x, `steps` times, and returns their sum. In this
   form no compiler can hoist the product, and NEON needs no register copy. */
#define DEFINE_GROW(real)                                                                          \
    static __attribute__((noinline)) double grow_##real(real rate, int steps)                      \
    {                                                                                              \
        enum { LANES = VECTOR_BYTES / sizeof(real) };                                              \
        real##_vector x[CHAINS], first, total = {0};                                               \
        for (int lane = 0; lane < LANES; lane++)                                                   \
            first[lane] = 1 + lane;                                                                \
        UNROLLED for (int c = 0; c < CHAINS; c++) x[c] = first + (real)(c * LANES);                \
        for (int step = 0; step < steps; step++)                                                   \
            UNROLLED for (int c = 0; c < CHAINS; c++) x[c] += rate * x[c];                         \
        UNROLLED for (int c = 0; c < CHAINS; c++) total += x[c];                                   \
        double sum = 0;                                                                            \
        for (int lane = 0; lane < LANES; lane++)                                                   \
            sum += total[lane];                                                                    \
        return sum;                                                                                \
    }

DEFINE_GROW(double)
DEFINE_GROW(float)

int numbers_in_flight(int real_bytes)
{
    return CHAINS * VECTOR_BYTES / real_bytes;
}

/* Every thread grows batch after batch until the time is up, so that a fast core does not wait
   for a slow one. Returns the batches a second, and the mean of their results in `mean`. */
double fma_pass(int threads, int real_bytes, double rate, int steps, double seconds, double *mean)
{
    double start = 0, batches = 0, per_second = 0, sum = 0;
#pragma omp parallel num_threads(threads) reduction(+ : batches, per_second, sum)
    {
        volatile double fresh = rate; /* or one batch's result would serve for all */
#pragma omp barrier
#pragma omp single
        start = omp_get_wtime();
        double elapsed;
        while ((elapsed = omp_get_wtime() - start) < seconds) {
            sum += real_bytes == 4 ? grow_float(fresh, steps) : grow_double(fresh, steps);
            batches++;
        }
        per_second += batches / elapsed;
    }
    *mean = batches ? sum / batches : 0;
    return per_second;
}

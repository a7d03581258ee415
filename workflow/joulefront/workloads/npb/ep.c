/* EP: Gaussian pairs by the polar method. */
#include <math.h>

#include "random.h"

enum { BATCH = 1024, RINGS = 10 };

/* sqrt(-2 ln t / t) for 0 < t <= 1. The C library's logarithm would not be vectorised, so with
   t = 2^e m and m near 1, this sums the series of ln m = 2 atanh((m - 1) / (m + 1)). */
static inline double stretch(double t)
{
    const uint64_t root_half = UINT64_C(0x3fe6a09e667f3bcd);
    uint64_t bits;
    memcpy(&bits, &t, sizeof bits);
    bits += ONE_BITS - root_half;
    const double e = from_bits(UINT64_C(0x4330000000000000) | bits >> 52) - (0x1p52 + 1023);
    const double m = from_bits((bits << 12 >> 12) + root_half);
    const double both = 1 / ((m + 1) * t); /* one division serves two */
    const double s = (m - 1) * t * both;
    double series = 0;
#pragma GCC unroll 10
    for (int power = 19; power > 0; power -= 2)
        series = series * (s * s) + 1.0 / power;
    return sqrt(-2 * (e * M_LN2 + 2 * s * series) * (m + 1) * both);
}

/* Sums the pairs of some batches, and counts them by the square ring that they fall in. */
void tally(long seed, long first_batch, long end_batch, double *sums, long *counts)
{
    /* A sum for each place in a batch: GCC 12 gets a `simd` reduction of this loop wrong. */
    double sum_x[BATCH] = {0}, sum_y[BATCH] = {0};
#pragma omp parallel for schedule(static) reduction(+ : sum_x, sum_y, counts[ : RINGS])
    for (long batch = first_batch; batch < end_batch; batch++) {
        _Alignas(64) double numbers[2 * BATCH];
        _Alignas(64) int rings[BATCH];
        Stream stream = stream_at(seed, 2 * BATCH * batch, 1);
        draw(&stream, numbers, 2 * BATCH);
#pragma omp simd simdlen(16)
        for (int i = 0; i < BATCH; i++) {
            const double x = 2 * numbers[2 * i] - 1, y = 2 * numbers[2 * i + 1] - 1;
            const double t = x * x + y * y;
            const double factor = t <= 1 ? stretch(t) : 0;
            const double reach = factor * (fabs(x) > fabs(y) ? fabs(x) : fabs(y));
            sum_x[i] += x * factor;
            sum_y[i] += y * factor;
            rings[i] = (int)(t <= 1 ? reach : RINGS);
        }
        for (int ring = 0; ring < RINGS; ring++) {
            int count = 0;
#pragma omp simd reduction(+ : count)
            for (int i = 0; i < BATCH; i++)
                count += rings[i] == ring;
            counts[ring] += count;
        }
    }
    for (int i = 0; i < BATCH; i++) {
        sums[0] += sum_x[i];
        sums[1] += sum_y[i];
    }
}

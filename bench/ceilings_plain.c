/* Loops as anyone would write them, for the ceilings to stand above.
   Usage: ceilings_plain MIB small|huge. Prints "METRIC LOOP RATE" for the best pass of each. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PASSES = 5, STEPS = 1000000, HUGE_PAGE = 1 << 21 };

static volatile double sink, scale = 0.999;

static double read_reduction(const double *x, long n)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

#define DEFINE_READ(streams)                                                                       \
    static double read_##streams##_streams(const double *x, long n)                                \
    {                                                                                              \
        const long part = n / streams;                                                             \
        double sum = 0;                                                                            \
        _Pragma("omp parallel for simd reduction(+ : sum)") for (long i = 0; i < part; i++) {      \
            double column = x[i];                                                                  \
            for (int s = 1; s < streams; s++)                                                      \
                column += x[s * part + i];                                                         \
            sum += column;                                                                         \
        }                                                                                          \
        return sum;                                                                                \
    }

DEFINE_READ(1)
DEFINE_READ(2)
DEFINE_READ(4)
DEFINE_READ(8)

static double triad(double *restrict a, const double *b, const double *c, long n)
{
    const double factor = scale;
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        a[i] = b[i] + factor * c[i];
    return a[n / 2];
}

/* `width` independent chains x = factor * x + 1 on every thread. */
#define DEFINE_FMA(real, width)                                                                    \
    static double fma_##real##_##width(void)                                                       \
    {                                                                                              \
        double sum = 0;                                                                            \
        _Pragma("omp parallel reduction(+ : sum)") {                                               \
            real x[width], factor = scale;                                                         \
            for (int i = 0; i < width; i++)                                                        \
                x[i] = i;                                                                          \
            for (int step = 0; step < STEPS; step++)                                               \
                _Pragma("omp simd") for (int i = 0; i < width; i++) x[i] = factor * x[i] + 1;      \
            for (int i = 0; i < width; i++)                                                        \
                sum += x[i];                                                                       \
        }                                                                                          \
        return sum;                                                                                \
    }

DEFINE_FMA(double, 32)
DEFINE_FMA(double, 48)
DEFINE_FMA(double, 96)
DEFINE_FMA(double, 192)
DEFINE_FMA(float, 64)
DEFINE_FMA(float, 96)
DEFINE_FMA(float, 192)
DEFINE_FMA(float, 384)

#define REPORT(metric, loop, amount, ...)                                                          \
    do {                                                                                           \
        double best = 0;                                                                           \
        for (int pass = 0; pass < PASSES; pass++) {                                                \
            const double start = omp_get_wtime();                                                  \
            sink = loop(__VA_ARGS__);                                                              \
            const double rate = (amount) / (omp_get_wtime() - start) / 1e9;                        \
            best = rate > best ? rate : best;                                                      \
        }                                                                                          \
        printf("%s %s %g\n", metric, #loop, best);                                                 \
    } while (0)

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const size_t bytes = (size_t)atol(argv[1]) / 2 * HUGE_PAGE;
    double *x = aligned_alloc(HUGE_PAGE, bytes);
    if (!x)
        return 1;
    if (!strcmp(argv[2], "huge"))
        madvise(x, bytes, MADV_HUGEPAGE);
    const long n = (bytes / sizeof *x / 192 - 21) * 192; /* whole lines, and no power of two */
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        x[i] = 1 + i % 1000;

    REPORT("read_gbs", read_reduction, 8.0 * n, x, n);
    REPORT("read_gbs", read_1_streams, 8.0 * n, x, n);
    REPORT("read_gbs", read_2_streams, 8.0 * n, x, n);
    REPORT("read_gbs", read_4_streams, 8.0 * n, x, n);
    REPORT("read_gbs", read_8_streams, 8.0 * n, x, n);
    REPORT("triad_gbs", triad, 8.0 * n, x, x + n / 3, x + n / 3 * 2, n / 3);
    const double flops = 2.0 * STEPS * omp_get_max_threads();
    REPORT("peak_double_gflops", fma_double_32, 32 * flops, );
    REPORT("peak_double_gflops", fma_double_48, 48 * flops, );
    REPORT("peak_double_gflops", fma_double_96, 96 * flops, );
    REPORT("peak_double_gflops", fma_double_192, 192 * flops, );
    REPORT("peak_single_gflops", fma_float_64, 64 * flops, );
    REPORT("peak_single_gflops", fma_float_96, 96 * flops, );
    REPORT("peak_single_gflops", fma_float_192, 192 * flops, );
    REPORT("peak_single_gflops", fma_float_384, 384 * flops, );
    return 0;
}

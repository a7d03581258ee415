/* Streaming kernels. Each thread has its own arrays a, b and c, one after the other. */
#include <omp.h>
#include <stddef.h>
#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "vector.h"

enum { LINE_BYTES = 64, LINE = LINE_BYTES / VECTOR_BYTES, LANES = VECTOR_BYTES / sizeof(double) };

typedef struct {
    double *memory;
    size_t stride; /* doubles from one thread's arrays to the next thread's */
    size_t length; /* doubles in one array of one thread: whole lines, for any number of streams */
    int threads;
} Arrays;

typedef struct {
    int streams;     /* 1, 2, 4, 8 or 16 parts of an array that a thread walks side by side */
    int ahead_bytes; /* how far ahead to prefetch; 0 leaves it to the hardware */
    int bypass;      /* store past the cache, so that no line is read only to be overwritten */
} Variant;

#define KERNEL static inline __attribute__((always_inline))

/* A constant count unrolls into one load a stream, which is what stride prefetchers follow. */
#define WITH_STREAMS(count, kernel, ...)                                                           \
    ((count) == 1   ? kernel(1, __VA_ARGS__)                                                       \
     : (count) == 2 ? kernel(2, __VA_ARGS__)                                                       \
     : (count) == 4 ? kernel(4, __VA_ARGS__)                                                       \
     : (count) == 8 ? kernel(8, __VA_ARGS__)                                                       \
                    : kernel(16, __VA_ARGS__))

KERNEL void prefetch(const double_vector *line, Variant how)
{
    if (how.ahead_bytes)
        __builtin_prefetch((const char *)line + how.ahead_bytes);
}

KERNEL void store_line(double_vector *to, const double_vector line[LINE], Variant how)
{
    UNROLLED for (int v = 0; v < LINE; v++) {
        if (!how.bypass)
            to[v] = line[v];
#if defined(__AVX512F__)
        else
            _mm512_stream_pd((double *)&to[v], line[v]);
#elif defined(__AVX__)
        else
            _mm256_stream_pd((double *)&to[v], line[v]);
#elif defined(__SSE2__)
        else
            _mm_stream_pd((double *)&to[v], line[v]);
#elif defined(__aarch64__)
        else if (v % 2)
            __asm__ volatile("stnp %q1, %q2, [%0]"
                             :
                             : "r"(&to[v - 1]), "w"(line[v - 1]), "w"(line[v])
                             : "memory");
#else
        else
            to[v] = line[v];
#endif
    }
}

KERNEL double sum(int streams, const double_vector *x, size_t vectors, Variant how)
{
    const size_t part = vectors / streams;
    double_vector partial[2][LINE] = {0};
    for (size_t i = 0; i < part; i += LINE)
        UNROLLED for (int s = 0; s < streams; s++) {
            prefetch(&x[s * part + i], how);
            UNROLLED for (int v = 0; v < LINE; v++) partial[s % 2][v] += x[s * part + i + v];
        }
    double_vector lanes = {0};
    UNROLLED for (int v = 0; v < LINE; v++) lanes += partial[0][v] + partial[1][v];
    double total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return total;
}

KERNEL void triad(int streams, double_vector *a, size_t vectors, double scale, Variant how)
{
    const double_vector *b = a + vectors, *c = b + vectors;
    const size_t part = vectors / streams;
    for (size_t i = 0; i < part; i += LINE)
        UNROLLED for (int s = 0; s < streams; s++) {
            const size_t at = s * part + i;
            double_vector line[LINE];
            prefetch(&b[at], how);
            prefetch(&c[at], how);
            UNROLLED for (int v = 0; v < LINE; v++) line[v] = b[at + v] + scale * c[at + v];
            store_line(&a[at], line, how);
        }
    __atomic_thread_fence(__ATOMIC_SEQ_CST); /* bypassing stores are done before the clock stops */
}

static void *own_arrays(const Arrays *arrays)
{
    return arrays->memory + arrays->stride * omp_get_thread_num();
}

/* The first touch puts each thread's pages in its own NUMA domain. */
void fill(const Arrays *arrays, size_t period)
{
#pragma omp parallel num_threads(arrays->threads)
    {
        double *x = own_arrays(arrays);
        const size_t count = 3 * arrays->length;
        for (size_t start = 0; start < count; start += period) {
            const int run = count - start < period ? count - start : period;
            for (int i = 0; i < run; i++)
                x[start + i] = 1 + i;
        }
    }
}

/* The sum of the first `count` of the three arrays. */
double read_pass(const Arrays *arrays, int count, const Variant *how)
{
    double total = 0;
#pragma omp parallel num_threads(arrays->threads) reduction(+ : total)
    total += WITH_STREAMS(how->streams, sum, own_arrays(arrays), count * arrays->length / LANES,
                          *how);
    return total;
}

/* a = b + scale * c */
void triad_pass(const Arrays *arrays, double scale, const Variant *how)
{
#pragma omp parallel num_threads(arrays->threads)
    WITH_STREAMS(how->streams, triad, own_arrays(arrays), arrays->length / LANES, scale, *how);
}

/* Streaming kernels. Each thread has its own arrays a, b and c, one after the other. */
#include <omp.h>
#include <string.h>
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

enum { PIECES = 128 }; /* of each stream, so that a thread that is done can help the others */

typedef struct {
    _Alignas(128) int taken;
} Progress;

#define KERNEL static inline __attribute__((always_inline))

/* A constant count unrolls into one load a stream, which is what stride prefetchers follow. */
#define WITH_STREAMS(count, kernel, ...)                                                           \
    ((count) == 1   ? kernel(1, __VA_ARGS__)                                                       \
     : (count) == 2 ? kernel(2, __VA_ARGS__)                                                       \
     : (count) == 4 ? kernel(4, __VA_ARGS__)                                                       \
     : (count) == 8 ? kernel(8, __VA_ARGS__)                                                       \
                    : kernel(16, __VA_ARGS__))

KERNEL size_t piece_start(size_t part, int piece)
{
    return part / LINE * piece / PIECES * LINE;
}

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

KERNEL double sum(int streams, const double_vector *x, size_t vectors, int piece, Variant how)
{
    const size_t part = vectors / streams, end = piece_start(part, piece + 1);
    double_vector partial[2][LINE] = {0};
    for (size_t i = piece_start(part, piece); i < end; i += LINE)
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

KERNEL void triad(int streams, double_vector *a, size_t vectors, int piece, double scale,
                  Variant how)
{
    const double_vector *b = a + vectors, *c = b + vectors;
    const size_t part = vectors / streams, end = piece_start(part, piece + 1);
    for (size_t i = piece_start(part, piece); i < end; i += LINE)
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

/* Takes a piece of this thread's arrays or, once none is left, of the next thread's that has one.
   Returns those arrays, or null at the end of the pass. `passed` starts at 0. */
static double_vector *take(const Arrays *arrays, Progress *progress, int *passed, int *piece)
{
    for (; *passed < arrays->threads; ++*passed) {
        const int owner = (omp_get_thread_num() + *passed) % arrays->threads;
        int *taken = &progress[owner].taken;
        if (__atomic_load_n(taken, __ATOMIC_RELAXED) < PIECES &&
            (*piece = __atomic_fetch_add(taken, 1, __ATOMIC_RELAXED)) < PIECES)
            return (double_vector *)(arrays->memory + arrays->stride * owner);
    }
    return NULL;
}

/* The first touch puts each thread's pages in its own NUMA domain. */
void fill(const Arrays *arrays, size_t period)
{
#pragma omp parallel num_threads(arrays->threads)
    {
        double *x = arrays->memory + arrays->stride * omp_get_thread_num();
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
    const size_t vectors = count * arrays->length / LANES;
    Progress progress[arrays->threads];
    memset(progress, 0, sizeof progress);
    double total = 0;
#pragma omp parallel num_threads(arrays->threads) reduction(+ : total)
    {
        double_vector *x;
        for (int passed = 0, piece; (x = take(arrays, progress, &passed, &piece));)
            total += WITH_STREAMS(how->streams, sum, x, vectors, piece, *how);
    }
    return total;
}

/* a = b + scale * c */
void triad_pass(const Arrays *arrays, double scale, const Variant *how)
{
    const size_t vectors = arrays->length / LANES;
    Progress progress[arrays->threads];
    memset(progress, 0, sizeof progress);
#pragma omp parallel num_threads(arrays->threads)
    {
        double_vector *a;
        for (int passed = 0, piece; (a = take(arrays, progress, &passed, &piece));)
            WITH_STREAMS(how->streams, triad, a, vectors, piece, scale, *how);
    }
}

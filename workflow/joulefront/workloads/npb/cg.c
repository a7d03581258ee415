/* CG: the vectors that make the matrix, and the loops of a conjugate-gradient step. */
#include "random.h"

enum { WORTH_THREADS = 8192 }; /* elements of a vector */

static long place_of(int column, const int *columns, long count)
{
    long place = 0;
    while (place < count && columns[place] != column)
        place++;
    return place;
}

/* Vector i gets `nonzeros` random entries, and 0.5 at i. Of its nonzeros + 1 places in the zeroed
   outputs, the last stays unused if i was drawn. */
void generators(long seed, long n, long nonzeros, int *columns, double *values)
{
    long span = 1;
    while (span < n)
        span *= 2;
    uint64_t state = seed * MULTIPLIER;
    for (long i = 0; i < n; i++, columns += nonzeros + 1, values += nonzeros + 1) {
        for (long count = 0; count < nonzeros;) {
            const double value = uniform(state *= MULTIPLIER);
            const int column = span * uniform(state *= MULTIPLIER);
            if (column < n && place_of(column, columns, count) == count) {
                columns[count] = column;
                values[count++] = value;
            }
        }
        const long own = place_of(i, columns, nonzeros);
        columns[own] = i;
        values[own] = 0.5;
    }
}

/* y = A x, or y += A x, for a panel of columns so narrow that its part of x stays in the cache. */
void multiply(long rows, const int *starts, const uint16_t *columns, const double *values,
              const double *x, long adds, double *y)
{
#pragma omp parallel for schedule(static)
    for (long row = 0; row < rows; row++) {
        double a = adds ? y[row] : 0, b = 0, c = 0, d = 0;
        long k = starts[row];
        for (const long end = starts[row + 1] - 3; k < end; k += 4) {
            __builtin_prefetch(values + k + 256);
            a += values[k] * x[columns[k]];
            b += values[k + 1] * x[columns[k + 1]];
            c += values[k + 2] * x[columns[k + 2]];
            d += values[k + 3] * x[columns[k + 3]];
        }
        for (; k < starts[row + 1]; k++)
            a += values[k] * x[columns[k]];
        y[row] = (a + b) + (c + d);
    }
}

void dot(long n, const double *x, const double *y, double *result)
{
    double sum = 0;
#pragma omp parallel for simd schedule(static) reduction(+ : sum) if (parallel : n > WORTH_THREADS)
    for (long i = 0; i < n; i++)
        sum += x[i] * y[i];
    *result = sum;
}

/* y = a x + b y */
void combine(long n, double a, const double *x, double b, double *y)
{
#pragma omp parallel for simd schedule(static) if (parallel : n > WORTH_THREADS)
    for (long i = 0; i < n; i++)
        y[i] = a * x[i] + b * y[i];
}

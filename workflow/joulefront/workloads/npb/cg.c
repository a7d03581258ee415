/* CG: the vectors that make the matrix, and the loops of a conjugate-gradient step. */
#include "fetch.h"
#include "random.h"

enum { GROUP = 8, WINDOW = 256, AHEAD = 2048, WORTH_THREADS = 8192 };

typedef struct { /* see matrix.py */
    long first_column;
    const long *starts;
    const uint8_t *rows;
    const uint16_t *columns;
    const double *values;
} Panel;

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

static inline void add_group(const Panel *panel, long group, const double *x, double *window)
{
    double sums[GROUP] = {0};
    const long end = panel->starts[group + 1];
    for (long k = panel->starts[group]; k < end; k += GROUP) {
        FETCH(panel->values + k + AHEAD);
        FETCH(panel->columns + k + AHEAD);
        for (int i = 0; i < GROUP; i++)
            sums[i] += panel->values[k + i] * x[panel->columns[k + i]];
    }
    for (int i = 0; i < GROUP; i++)
        window[panel->rows[group * GROUP + i]] += sums[i];
}

/* y = A x. y has room for whole windows. */
void multiply(const Panel *panels, long count, long windows, const double *x, double *y)
{
#pragma omp parallel
    for (long p = 0; p < count; p++) {
        const Panel panel = panels[p];
#pragma omp for schedule(static) nowait /* a thread gets the same windows of each panel */
        for (long w = 0; w < windows; w++) {
            if (p == 0)
                memset(y + w * WINDOW, 0, WINDOW * sizeof *y);
            for (long group = w * WINDOW / GROUP; group < (w + 1) * WINDOW / GROUP; group++)
                add_group(&panel, group, x + panel.first_column, y + w * WINDOW);
        }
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

#include "portable.h"

/* A tile is a pointer to its first element, with the distance between its rows. */
enum { TILE = 32 };

/* Step p of factoring the diagonal tile, for row i. Row p is final by then. */
DEVICE void eliminate(float *tile, int stride, int p, int i)
{
    if (i <= p)
        return;
    const float factor = tile[i * stride + p] /= tile[p * stride + p];
    for (int j = p + 1; j < TILE; j++)
        tile[i * stride + j] -= factor * tile[p * stride + j];
}

/* A column right of the diagonal tile becomes L^-1 column. */
DEVICE void solve_column(const float *diagonal, int stride, float *column, int step)
{
    for (int i = 1; i < TILE; i++) {
        float sum = 0;
        for (int p = 0; p < i; p++)
            sum += diagonal[i * stride + p] * column[p * step];
        column[i * step] -= sum;
    }
}

/* A row below it becomes row U^-1. */
DEVICE void solve_row(const float *diagonal, int stride, float *row)
{
    for (int j = 0; j < TILE; j++) {
        float sum = 0;
        for (int p = 0; p < j; p++)
            sum += row[p] * diagonal[p * stride + j];
        row[j] = (row[j] - sum) / diagonal[j * stride + j];
    }
}

/* Line k of the `rest` columns and `rest` rows that border the diagonal tile `a`. */
DEVICE void solve_line(float *a, int n, int rest, int k)
{
    if (k < rest)
        solve_column(a, n, a + TILE + k, n);
    else
        solve_row(a, n, a + (TILE + k - rest) * n);
}

/* Element (i, j) of the rest, counted from the diagonal tile `a`. */
DEVICE void subtract_product_plain(float *a, int n, int i, int j)
{
    float sum = 0;
    for (int p = 0; p < TILE; p++)
        sum += a[i * n + p] * a[p * n + j];
    a[i * n + j] -= sum;
}

/* Four elements, one below the other, share each load from the column. */
DEVICE void subtract_products_optimised(const float *rows, const float *column, int stride,
                                        float *out, int n)
{
    float sums[4] = {0};
    for (int p = 0; p < TILE; p++)
        for (int i = 0; i < 4; i++)
            sums[i] += rows[i * stride + p] * column[p * stride];
    for (int i = 0; i < 4; i++)
        out[i * n] -= sums[i];
}

#include "lud.h"
#include "../harness.h"

/* One gang, since each step waits for the one before. */
static void diagonal_plain(int n, int done, float *matrix)
{
#pragma acc parallel num_gangs(1) deviceptr(matrix)
    for (int p = 0; p < TILE - 1; p++)
#pragma acc loop vector
        for (int i = 0; i < TILE; i++)
            eliminate(matrix + done * (n + 1), n, p, i);
}

static void perimeter_plain(int n, int done, float *matrix)
{
    const int rest = n - done - TILE;
#pragma acc parallel loop deviceptr(matrix)
    for (int k = 0; k < 2 * rest; k++)
        solve_line(matrix + done * (n + 1), n, rest, k);
}

static void internal_plain(int n, int done, float *matrix)
{
#pragma acc parallel loop collapse(2) deviceptr(matrix)
    for (int i = TILE; i < n - done; i++)
        for (int j = TILE; j < n - done; j++)
            subtract_product_plain(matrix + done * (n + 1), n, i, j);
}

/* The lanes run along a row, where they read neighbouring addresses. */
static void diagonal_optimised(int n, int done, float *matrix)
{
#pragma acc parallel num_gangs(1) num_workers(8) vector_length(TILE) deviceptr(matrix)
    for (int p = 0; p < TILE - 1; p++) {
        float *a = matrix + done * (n + 1);
#pragma acc loop vector
        for (int i = p + 1; i < TILE; i++)
            a[i * n + p] /= a[p * n + p];
#pragma acc loop worker
        for (int i = p + 1; i < TILE; i++)
#pragma acc loop vector
            for (int j = p + 1; j < TILE; j++)
                a[i * n + j] -= a[i * n + p] * a[p * n + j];
    }
}

static void perimeter_optimised(int n, int done, float *matrix)
{
    const int rest = n - done - TILE;
#pragma acc parallel loop gang vector num_gangs(2 * rest / TILE) vector_length(TILE)               \
    deviceptr(matrix)
    for (int k = 0; k < 2 * rest; k++)
        solve_line(matrix + done * (n + 1), n, rest, k);
}

static void internal_optimised(int n, int done, float *matrix)
{
    const int gangs = (n - done - TILE) / 4;
#pragma acc parallel loop gang num_gangs(gangs) vector_length(256) deviceptr(matrix)
    for (int i = TILE; i < n - done; i += 4)
#pragma acc loop vector
        for (int j = TILE; j < n - done; j++) {
            float *a = matrix + done * (n + 1);
            subtract_products_optimised(a + i * n, a + j, n, a + i * n + j, n);
        }
}

void lud(void)
{
    const int n = number("order");
    Array *matrix = array("matrix");
    to_device(ARRAYS(matrix));
    for (int done = 0; done < n; done += TILE) {
        KERNEL(diagonal, ARRAYS(matrix), ARRAYS(matrix), n, done, matrix->device);
        if (done + TILE < n) {
            KERNEL(perimeter, ARRAYS(matrix), ARRAYS(matrix), n, done, matrix->device);
            KERNEL(internal, ARRAYS(matrix), ARRAYS(matrix), n, done, matrix->device);
        }
    }
    to_host(ARRAYS(matrix));
}

#include "patch_optimised.h"
#include "srad.h"

__global__ void coefficient_plain(int rows, int columns, float speckle, const float *image,
                                  float *c)
{
    const int y = THREAD_Y, x = THREAD_X;
    if (y < rows && x < columns)
        c[y * columns + x] = conductance(cross_at(image, rows, columns, y, x), speckle);
}

__global__ void update_plain(int rows, int columns, const float *image, const float *c, float *next)
{
    const int y = THREAD_Y, x = THREAD_X;
    if (y < rows && x < columns)
        next[y * columns + x] =
            diffused(cross_at(image, rows, columns, y, x), cross_at(c, rows, columns, y, x));
}

__global__ void coefficient_optimised(int rows, int columns, float speckle,
                                      const float *restrict image, float *restrict c)
{
    const int y = SIDE * THREAD_Y, x = SIDE * THREAD_X;
    if (y >= rows || x >= columns)
        return;
    const Patch patch(image, rows, columns, y, x);
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        float four[SIDE];
#pragma unroll
        for (int j = 0; j < SIDE; j++)
            four[j] = conductance(patch.at(i, j), speckle);
        store_four(c + (y + i) * columns + x, four);
    }
}

__global__ void update_optimised(int rows, int columns, const float *restrict image,
                                 const float *restrict c, float *restrict next)
{
    const int y = SIDE * THREAD_Y, x = SIDE * THREAD_X;
    if (y >= rows || x >= columns)
        return;
    const Patch patch(image, rows, columns, y, x), conductances(c, rows, columns, y, x);
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        float four[SIDE];
        for (int j = 0; j < SIDE; j++)
            four[j] = diffused(patch.at(i, j), conductances.at(i, j));
        store_four(next + (y + i) * columns + x, four);
    }
}

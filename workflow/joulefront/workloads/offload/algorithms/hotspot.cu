#include "hotspot.h"
#include "patch_optimised.h"

__global__ void step_plain(int rows, int columns, const float *power, const float *now, float *next)
{
    const int y = THREAD_Y, x = THREAD_X;
    if (y < rows && x < columns)
        next[y * columns + x] = heated(cross_at(now, rows, columns, y, x), power[y * columns + x]);
}

__global__ void step_optimised(int rows, int columns, const float *restrict power,
                               const float *restrict now, float *restrict next)
{
    const int y = SIDE * THREAD_Y, x = SIDE * THREAD_X;
    if (y >= rows || x >= columns)
        return;
    const Patch patch(now, rows, columns, y, x);
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        float four[SIDE];
        load_four(four, power + (y + i) * columns + x);
        for (int j = 0; j < SIDE; j++)
            four[j] = heated(patch.at(i, j), four[j]);
        store_four(next + (y + i) * columns + x, four);
    }
}

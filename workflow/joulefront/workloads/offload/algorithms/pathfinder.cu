#include "pathfinder.h"

__global__ void descend_plain(int columns, const int *tolls, const int *now, int *next)
{
    const int x = THREAD_X;
    if (x < columns)
        next[x] = tolls[x] + cheapest_above(now, 0, columns - 1, x);
}

/* Up to 16 rows at once. Each row spoils one more cell at both ends of the block's strip. */
__global__ void __launch_bounds__(256) descend_optimised(int columns, int rows,
    const int *restrict tolls, const int *restrict now, int *restrict next)
{
    enum { WIDTH = 256, RIM = 16 };
    __shared__ int strips[2][WIDTH];
    const int t = threadIdx.x, start = (int)blockIdx.x * (WIDTH - 2 * RIM) - RIM, x = start + t;
    const int first = larger(0, -start), last = smaller(WIDTH, columns - start) - 1;
    const bool inside = first <= t && t <= last;
    int cost = inside ? now[x] : 0, toll[RIM];
#pragma unroll
    for (int row = 0; row < RIM; row++)
        toll[row] = inside && row < rows ? tolls[row * columns + x] : 0;
#pragma unroll
    for (int row = 0; row < RIM; row++) {
        strips[row % 2][t] = cost;
        __syncthreads();
        if (inside && row < rows)
            cost = toll[row] + cheapest_above(strips[row % 2], first, last, t);
    }
    if (inside && RIM <= t && t < WIDTH - RIM)
        next[x] = cost;
}

#include "lud.h"

__global__ void diagonal_plain(int n, int done, float *matrix)
{
    for (int p = 0; p < TILE - 1; p++) {
        eliminate(matrix + done * (n + 1), n, p, threadIdx.x);
        __syncthreads();
    }
}

__global__ void perimeter_plain(int n, int done, float *matrix)
{
    solve_line(matrix + done * (n + 1), n, n - done - TILE, THREAD_X);
}

__global__ void internal_plain(int n, int done, float *matrix)
{
    subtract_product_plain(matrix + done * (n + 1), n, TILE + THREAD_Y, TILE + THREAD_X);
}

/* By all threads of a block, which is one tile wide. */
DEVICE void copy_optimised(float *to, int to_stride, const float *from, int from_stride)
{
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.y; i < TILE; i += blockDim.y)
        to[i * to_stride + threadIdx.x] = from[i * from_stride + threadIdx.x];
    __syncthreads();
}

/* The odd stride keeps a column's elements in different banks. */
__global__ void diagonal_optimised(int n, int done, float *matrix)
{
    __shared__ float tile[TILE * (TILE + 1)];
    copy_optimised(tile, TILE + 1, matrix + done * (n + 1), n);
    for (int p = 0; p < TILE - 1; p++) {
        eliminate(tile, TILE + 1, p, threadIdx.x);
        __syncthreads();
    }
    copy_optimised(matrix + done * (n + 1), n, tile, TILE + 1);
}

__global__ void perimeter_optimised(int n, int done, float *matrix)
{
    __shared__ float diagonal[TILE * TILE];
    __shared__ float tile[TILE * (TILE + 1)];
    const int tiles = gridDim.x / 2, k = blockIdx.x;
    float *a = matrix + done * (n + 1);
    float *own = k < tiles ? a + (1 + k) * TILE : a + (1 + k - tiles) * TILE * n;
    copy_optimised(diagonal, TILE, a, n);
    copy_optimised(tile, TILE + 1, own, n);
    if (k < tiles)
        solve_column(diagonal, TILE, tile + threadIdx.x, TILE + 1);
    else
        solve_row(diagonal, TILE, tile + threadIdx.x * (TILE + 1));
    copy_optimised(own, n, tile, TILE + 1);
}

__global__ void internal_optimised(int n, int done, float *matrix)
{
    __shared__ float left[TILE * TILE];
    __shared__ float above[TILE * TILE];
    float *a = matrix + done * (n + 1);
    const int top = TILE * (1 + blockIdx.y), first = TILE * (1 + blockIdx.x);
    const int i = 4 * threadIdx.y, j = threadIdx.x;
    for (int row = i; row < i + 4; row++) {
        left[row * TILE + j] = a[(top + row) * n + j];
        above[row * TILE + j] = a[row * n + first + j];
    }
    __syncthreads();
    subtract_products_optimised(left + i * TILE, above + j, TILE, a + (top + i) * n + first + j, n);
}

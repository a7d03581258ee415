#include "nw.h"

/* A block fills one tile, an antidiagonal at a time, with a thread for each row. */
DEVICE void tile_plain(int n, const int *letters, const int *matches, int *scores, int row,
                       int column)
{
    const int i = threadIdx.x;
    for (int j = -i; j < 2 * TILE - 1 - i; j++) {
        if (0 <= j && j < TILE)
            score_pair(n, letters, matches, scores, row * TILE + i, column * TILE + j);
        __syncthreads();
    }
}

__global__ void upper_plain(int n, int wave, const int *letters, const int *matches, int *scores)
{
    tile_plain(n, letters, matches, scores, blockIdx.x, wave - blockIdx.x);
}

__global__ void lower_plain(int n, int wave, const int *letters, const int *matches, int *scores)
{
    const int row = n / TILE - 1 - blockIdx.x;
    tile_plain(n, letters, matches, scores, row, wave - row);
}

/* Cells first hold their pair's match. The stride puts an antidiagonal in different banks. */
DEVICE void tile_optimised(int n, const int *restrict letters, const int *restrict matches,
                           int *scores, int row, int column)
{
    enum { STRIDE = TILE + 2 };
    __shared__ int tile[(TILE + 1) * STRIDE];
    const int t = threadIdx.x, letter = letters[n + column * TILE + t];
    int *corner = scores + row * TILE * (n + 1) + column * TILE;
    if (t == 0)
        tile[0] = corner[0];
    tile[t + 1] = corner[t + 1];
    tile[(t + 1) * STRIDE] = corner[(t + 1) * (n + 1)];
#pragma unroll
    for (int i = 0; i < TILE; i++)
        tile[(i + 1) * STRIDE + t + 1] = matches[letters[row * TILE + i] * LETTERS + letter];
    __syncwarp();
    for (int j = -t; j < 2 * TILE - 1 - t; j++) {
        int *cell = tile + (t + 1) * STRIDE + j + 1;
        if (0 <= j && j < TILE)
            score(cell, STRIDE, *cell);
        __syncwarp();
    }
    for (int i = 1; i <= TILE; i++)
        corner[i * (n + 1) + t + 1] = tile[i * STRIDE + t + 1];
}

__global__ void upper_optimised(int n, int wave, const int *letters, const int *matches,
                                int *scores)
{
    tile_optimised(n, letters, matches, scores, blockIdx.x, wave - blockIdx.x);
}

__global__ void lower_optimised(int n, int wave, const int *letters, const int *matches,
                                int *scores)
{
    const int row = n / TILE - 1 - blockIdx.x;
    tile_optimised(n, letters, matches, scores, row, wave - row);
}

/* A thread has one site, along x, and one row, along y: a right-hand side, or a link's direction.
   Fields are [component][site] of complex numbers, so a warp reads neighbouring addresses. */
#pragma once

#define INLINE __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define ROLLED _Pragma("unroll 1")
#define KERNEL __global__ void

INLINE int thread_site() { return blockIdx.x * blockDim.x + threadIdx.x; }

/* Leaves the sum over each row of the block in sums[row]. Rows are whole warps. There are no
   atomics, so a sum is the same in every run. */
INLINE void sum_rows(double value, double *sums)
{
    __shared__ double of_warps[32];
    const int warps = blockDim.x / 32, first = threadIdx.y * warps;
    EACH(n, 5) value += __shfl_down_sync(~0u, value, 16 >> n);
    if (threadIdx.x % 32 == 0) of_warps[first + threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < warps; warp++) value += of_warps[first + warp];
        sums[threadIdx.y] = value;
    }
}

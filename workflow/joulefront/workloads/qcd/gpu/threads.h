/* A thread has one site, along x, and one row, along y: right-hand sides, or a link's direction. */
#pragma once

#define INLINE __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define ROLLED _Pragma("unroll 1")
#define KERNEL __global__ void

enum { WARP = 32 };

INLINE int thread_site() { return blockIdx.x * blockDim.x + threadIdx.x; }

/* Leaves the sums over each row of the block in sums[row][COUNT]. Rows are whole warps. There are
   no atomics, so a sum is the same in every run. */
template <int COUNT> INLINE void sum_rows(const double (&values)[COUNT], double *sums)
{
    __shared__ double of_warps[32][COUNT];
    const int warps = blockDim.x / WARP, first = threadIdx.y * warps;
    EACH(k, COUNT) {
        double value = values[k];
        EACH(n, 5) value += __shfl_down_sync(~0u, value, 16 >> n);
        if (threadIdx.x % WARP == 0) of_warps[first + threadIdx.x / WARP][k] = value;
    }
    __syncthreads();
    if (threadIdx.x < COUNT) {
        double sum = 0;
        ROLLED for (int warp = 0; warp < warps; warp++) sum += of_warps[first + warp][threadIdx.x];
        sums[threadIdx.y * COUNT + threadIdx.x] = sum;
    }
}

INLINE void sum_rows(double value, double *sums)
{
    const double values[1] = {value};
    sum_rows(values, sums);
}

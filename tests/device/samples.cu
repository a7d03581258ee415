/* Kernels that use what the interface and the emulator offer, and one with planted bugs. */
#include "samples.h"
#include "samples.h" /* taken once */

enum { THREADS = 96 };

template <class real> __global__ void axpy(int n, real a, const real *restrict x, real *y)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}

__global__ void transform(Affine how, Complex *z, const float4 *offsets)
{
    z[threadIdx.x].re = affine(&how, z[threadIdx.x].re) + (offsets ? offsets[threadIdx.x].w : 0);
}

__global__ void where(int *places)
{
    const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
    places[i] += i;
}

__global__ void shuffles(int *out)
{
    const int i = threadIdx.x;
    out[i] = __shfl_sync(~0u, i, 3, 8);
    out[64 + i] = __shfl_down_sync(~0u, i, 3, 16);
    out[128 + i] = __shfl_up_sync(~0u, i, 2);
    out[192 + i] = __shfl_xor_sync(~0u, i, 5);
    out[256 + i] = __shfl_xor_sync(i % 32 < 16 ? 0xffffu : 0xffff0000u, i, 1);
}

enum Bug {
    NONE, NO_BARRIER, NO_BARRIER_BEFORE_REUSE, DIVERGENT_BARRIER, SHORT_MASK, LANE_LEFT_OUT,
    UNSET_SHARED, BLOCKS_IN_ORDER, READ_PAST_END, WRITE_PAST_SHARED, MISALIGNED
};

/* The sum of x, finished by the block that ends last. */
__global__ void __launch_bounds__(THREADS)
sum(int bug, int n, const double *x, double *parts, unsigned *arrived, double *total)
{
    __shared__ double warps[THREADS / 32];
    __shared__ bool is_last;
    extern __shared__ double mirror[];
    const int t = threadIdx.x, i = blockIdx.x * THREADS + t;
    mirror[t + (bug == WRITE_PAST_SHARED)] = i < n + (bug == READ_PAST_END) ? x[i] : 0;
    if (bug == MISALIGNED)
        mirror[t] += ((const double2 *)(x + 1))->y;
    if (bug != NO_BARRIER && !(bug == DIVERGENT_BARRIER && t > 40))
        __syncthreads();
    double value = mirror[THREADS - 1 - t];
    if (bug != NO_BARRIER_BEFORE_REUSE)
        __syncthreads();
    mirror[t] = 0;
    for (int delta = 16; delta && !(bug == LANE_LEFT_OUT && t == 7); delta /= 2)
        value += __shfl_down_sync(bug == SHORT_MASK ? 0xffffu << (t & 16) : ~0u, value, delta);
    if (t % 32 == 0)
        warps[t / 32] = bug == UNSET_SHARED ? warps[t / 32] + value : value;
    __syncthreads();
    if (t == 0) {
        parts[blockIdx.x] = warps[0] + warps[1] + warps[2];
        __threadfence();
        const unsigned last = gridDim.x - 1;
        is_last = (bug == BLOCKS_IN_ORDER ? blockIdx.x : atomicInc(arrived, last)) == last;
    }
    __syncthreads();
    if (is_last && t < (int)gridDim.x)
        atomicAdd(total, __ldcg(parts + t));
}

/* More live numbers than the registers of so large a block can hold. */
__global__ void __launch_bounds__(1024) spills(double *x, int steps)
{
    double held[48];
#pragma unroll
    for (int i = 0; i < 48; i++)
        held[i] = x[i * blockDim.x + threadIdx.x];
    for (int step = 0; step < steps; step++)
#pragma unroll
        for (int i = 0; i < 48; i++)
            held[i] += held[(i + 7) % 48] * held[(i + 19) % 48];
#pragma unroll
    for (int i = 0; i < 48; i++)
        x[i * blockDim.x + threadIdx.x] = held[i];
}

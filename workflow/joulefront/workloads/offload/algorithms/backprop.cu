#include "backprop.h"

__global__ void forward_plain(int n, int parts, const float *x, const float *weights, float *sums)
{
    const int j = THREAD_X, part = THREAD_Y, each = (n + parts - 1) / parts;
    if (part < parts)
        sums[part * HIDDEN + j] =
            weighted_sum(x, weights, j, part * each, smaller(n, (part + 1) * each), 1);
}

__global__ void adjust_plain(int n, const float *x, const float *delta, float *weights,
                             float *changes)
{
    const int k = THREAD_X;
    if (k < n * HIDDEN)
        adjust(x[k / HIDDEN], delta[k % HIDDEN], weights + k, changes + k);
}

/* A block for each part. It reads 64 whole rows at a time, and adds them up in shared memory. */
__global__ void __launch_bounds__(256) forward_optimised(int n, int parts,
    const float *restrict x, const float4 *restrict weights, float4 *restrict sums)
{
    __shared__ float4 tile[256];
    const int t = threadIdx.x;
    float4 sum = make_float4(0, 0, 0, 0);
#pragma unroll 4
    for (int k = THREAD_X; k < 4 * n; k += 256 * parts) {
        const float4 w = weights[k];
        const float a = x[k / 4];
        sum = make_float4(sum.x + a * w.x, sum.y + a * w.y, sum.z + a * w.z, sum.w + a * w.w);
    }
    for (int half = 128; half >= 4; half /= 2) {
        if (half <= t && t < 2 * half)
            tile[t] = sum;
        __syncthreads();
        if (t < half) {
            const float4 other = tile[t + half];
            sum = make_float4(sum.x + other.x, sum.y + other.y, sum.z + other.z, sum.w + other.w);
        }
    }
    if (t < 4)
        sums[4 * blockIdx.x + t] = sum;
}

__global__ void adjust_optimised(int n, const float *restrict x, const float4 *restrict delta,
                                 float4 *restrict weights, float4 *restrict changes)
{
    const int k = THREAD_X;
    if (k >= 4 * n)
        return;
    const float4 d = delta[k % 4];
    float4 weight = weights[k], change = changes[k];
    adjust(x[k / 4], d.x, &weight.x, &change.x);
    adjust(x[k / 4], d.y, &weight.y, &change.y);
    adjust(x[k / 4], d.z, &weight.z, &change.z);
    adjust(x[k / 4], d.w, &weight.w, &change.w);
    weights[k] = weight, changes[k] = change;
}

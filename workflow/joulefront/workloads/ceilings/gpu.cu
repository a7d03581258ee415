/* A GPU's ceilings. Each kernel strides over its array, so that any grid will do. */
enum { CHAINS = 8 };

#define FOR_EACH(i, n)                                                                             \
    for (long i = blockIdx.x * (long)blockDim.x + threadIdx.x; i < n;                              \
         i += gridDim.x * (long)blockDim.x)

/* The words first, first + 1, ... */
__global__ void fill(long n, unsigned first, unsigned *x)
{
    FOR_EACH(i, n) x[i] = first + i;
}

__global__ void find_wrong(long n, unsigned first, const unsigned *x, unsigned *wrong)
{
    FOR_EACH(i, n) if (x[i] != unsigned(first + i)) *wrong = 1;
}

__global__ void copy(long n, const uint4 *restrict from, uint4 *restrict to)
{
    FOR_EACH(i, n) to[i] = from[i];
}

/* Adds the sum of the words to `total`, modulo 2^32. */
__global__ void sum(long n, const uint4 *restrict x, unsigned *total)
{
    unsigned part = 0;
#pragma unroll 2
    FOR_EACH(i, n) {
        const uint4 words = x[i];
        part += words.x + words.y + words.z + words.w;
    }
    for (int delta = 16; delta; delta /= 2)
        part += __shfl_down_sync(~0u, part, delta);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, part);
}

/* As in fma.c: grows the numbers 1 ... CHAINS by x += rate * x, and stores their sum. */
template <class real> __global__ void grow(real rate, int steps, real *sums)
{
    real x[CHAINS], total = 0;
    for (int c = 0; c < CHAINS; c++)
        x[c] = 1 + c;
#pragma unroll 32
    for (int step = 0; step < steps; step++)
        for (int c = 0; c < CHAINS; c++)
            x[c] += rate * x[c];
    for (int c = 0; c < CHAINS; c++)
        total += x[c];
    sums[blockIdx.x * blockDim.x + threadIdx.x] = total;
}

#include "lavamd.h"

__global__ void forces_plain(int nx, int ny, int nz, const Four *particles, Four *fields)
{
    if (threadIdx.x < PER_BOX)
        field_at(nx, ny, nz, blockIdx.x, threadIdx.x, particles, fields);
}

__global__ void forces_optimised(int nx, int ny, int nz, const Four *restrict particles,
                                 Four *restrict fields)
{
    __shared__ Four others[PER_BOX];
    const int box = blockIdx.x, i = threadIdx.x;
    const Four own = particles[box * PER_BOX + smaller(i, PER_BOX - 1)];
    Four sum = {0, 0, 0, 0};
    for (int k = 0; k < NEARBY; k++) {
        const int other = nearby(nx, ny, nz, box, k);
        if (other < 0)
            continue;
        if (i < PER_BOX)
            others[i] = particles[other * PER_BOX + i];
        __syncthreads();
        if (i < PER_BOX)
            sum = with_box(sum, own, others);
        __syncthreads();
    }
    if (i < PER_BOX)
        fields[box * PER_BOX + i] = sum;
}

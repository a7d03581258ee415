#include "bfs.h"

__global__ void expand_plain(int n, int level, const int *starts, const int *targets,
                             const Flag *frontier, const Flag *seen, Flag *found, int *levels)
{
    const int node = THREAD_X;
    if (node < n && frontier[node])
        follow(targets, starts[node], starts[node + 1], 1, level, seen, found, levels);
}

__global__ void update_plain(int n, Flag *found, Flag *frontier, Flag *seen, int *more)
{
    if (THREAD_X < n)
        promote_plain(THREAD_X, found, frontier, seen, more);
}

/* A block queues those of its 1,024 nodes that are on the frontier. Then four threads share each
   node's edges, so that none idles and their reads are neighbours. */
__global__ void __launch_bounds__(256) expand_optimised(int n, int level,
    const int *restrict starts, const int *restrict targets, const Flag *restrict frontier,
    const Flag *restrict seen, Flag *restrict found, int *restrict levels)
{
    __shared__ int queue[1024];
    __shared__ int queued;
    if (threadIdx.x == 0)
        queued = 0;
    __syncthreads();
    const unsigned four = THREAD_X < n / 4 ? ((const unsigned *)frontier)[THREAD_X] : 0;
    for (int i = 0; i < 4; i++)
        if (four >> 8 * i & 1)
            queue[atomicAdd(&queued, 1)] = 4 * THREAD_X + i;
    __syncthreads();
    for (int i = threadIdx.x / 4; i < queued; i += 64) {
        const int node = queue[i], first = starts[node] + threadIdx.x % 4;
        follow(targets, first, starts[node + 1], 4, level, seen, found, levels);
    }
}

__global__ void update_optimised(int n, Flag *found, Flag *frontier, Flag *seen, int *more)
{
    if (THREAD_X < n / 4)
        promote_optimised(THREAD_X, found, frontier, seen, more);
}

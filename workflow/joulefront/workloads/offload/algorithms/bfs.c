#include "bfs.h"
#include "../harness.h"

static void expand_plain(int n, int level, const int *starts, const int *targets,
                         const Flag *frontier, const Flag *seen, Flag *found, int *levels)
{
#pragma acc parallel loop deviceptr(starts, targets, frontier, seen, found, levels)
    for (int node = 0; node < n; node++)
        if (frontier[node])
            follow(targets, starts[node], starts[node + 1], 1, level, seen, found, levels);
}

static void update_plain(int n, Flag *found, Flag *frontier, Flag *seen, int *more)
{
#pragma acc parallel loop deviceptr(found, frontier, seen, more)
    for (int node = 0; node < n; node++)
        promote_plain(node, found, frontier, seen, more);
}

static void expand_optimised(int n, int level, const int *starts, const int *targets,
                             const Flag *frontier, const Flag *seen, Flag *found, int *levels)
{
#pragma acc parallel loop gang vector vector_length(256)                                           \
    deviceptr(starts, targets, frontier, seen, found, levels)
    for (int node = 0; node < n; node++)
        if (frontier[node])
            follow(targets, starts[node], starts[node + 1], 1, level, seen, found, levels);
}

static void update_optimised(int n, Flag *found, Flag *frontier, Flag *seen, int *more)
{
#pragma acc parallel loop gang vector vector_length(256) deviceptr(found, frontier, seen, more)
    for (int word = 0; word < n / 4; word++)
        promote_optimised(word, found, frontier, seen, more);
}

void bfs(void)
{
    const int n = number("nodes");
    Array *starts = array("starts"), *targets = array("targets"), *levels = array("levels");
    Array *frontier = array("frontier"), *seen = array("seen"), *found = array("found");
    Array *more = array("more");
    to_device(ARRAYS(starts, targets, levels, frontier, seen, found));
    for (int level = 1; level == 1 || *(int *)more->host; level++) {
        *(int *)more->host = 0;
        to_device(ARRAYS(more));
        KERNEL(expand, ARRAYS(starts, targets, frontier, seen, found, levels),
               ARRAYS(found, levels), n, level, starts->device, targets->device, frontier->device,
               seen->device, found->device, levels->device);
        KERNEL(update, ARRAYS(found, seen, more), ARRAYS(found, frontier, seen, more), n,
               found->device, frontier->device, seen->device, more->device);
        to_host(ARRAYS(more));
    }
    to_host(ARRAYS(levels));
}

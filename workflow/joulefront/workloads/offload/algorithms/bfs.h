#include "portable.h"

typedef unsigned char Flag;

/* Threads that reach a node at once all write the same values. */
DEVICE void follow(const int *targets, int first, int end, int step, int level, const Flag *seen,
                   Flag *found, int *levels)
{
    for (int edge = first; edge < end; edge += step) {
        const int node = targets[edge];
        if (!seen[node])
            found[node] = 1, levels[node] = level;
    }
}

DEVICE void promote_plain(int node, Flag *found, Flag *frontier, Flag *seen, int *more)
{
    frontier[node] = found[node];
    if (found[node])
        seen[node] = 1, found[node] = 0, *more = 1;
}

/* Four flags as one word. */
DEVICE void promote_optimised(int word, Flag *found, Flag *frontier, Flag *seen, int *more)
{
    const unsigned four = ((unsigned *)found)[word];
    ((unsigned *)frontier)[word] = four;
    if (four)
        ((unsigned *)seen)[word] |= four, ((unsigned *)found)[word] = 0, *more = 1;
}

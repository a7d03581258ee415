#include "pathfinder.h"
#include "../harness.h"

static void descend_plain(int columns, const int *tolls, const int *now, int *next)
{
#pragma acc parallel loop deviceptr(tolls, now, next)
    for (int x = 0; x < columns; x++)
        next[x] = tolls[x] + cheapest_above(now, 0, columns - 1, x);
}

static void descend_optimised(int columns, const int *tolls, const int *now, int *next)
{
#pragma acc parallel loop gang vector vector_length(256) deviceptr(tolls, now, next)
    for (int x = 0; x < columns; x++)
        next[x] = tolls[x] + cheapest_above(now, 0, columns - 1, x);
}

void pathfinder(void)
{
    const int rows = number("rows"), columns = number("columns");
    Array *tolls = array("tolls"), *now = array("costs"), *next = array("next");
    to_device(ARRAYS(tolls, now));
    for (int y = 0; y < rows; y++, swap(&now, &next)) {
        Array row = row_of(tolls, y, rows);
        KERNEL(descend, ARRAYS(&row, now), ARRAYS(next), columns, row.device, now->device,
               next->device);
    }
    to_host(ARRAYS(now));
}

#include "hotspot.h"
#include "../harness.h"

static void step_plain(int rows, int columns, const float *power, const float *now, float *next)
{
#pragma acc parallel loop collapse(2) deviceptr(power, now, next)
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            next[y * columns + x] =
                heated(cross_at(now, rows, columns, y, x), power[y * columns + x]);
}

static void step_optimised(int rows, int columns, const float *power, const float *now, float *next)
{
#pragma acc parallel loop gang num_gangs(rows) vector_length(256) deviceptr(power, now, next)
    for (int y = 0; y < rows; y++)
#pragma acc loop vector
        for (int x = 0; x < columns; x++)
            next[y * columns + x] =
                heated(cross_at(now, rows, columns, y, x), power[y * columns + x]);
}

void hotspot(void)
{
    const int rows = number("rows"), columns = number("columns"), steps = number("steps");
    Array *power = array("power"), *now = array("temperature"), *next = array("next");
    to_device(ARRAYS(power, now));
    for (int step = 0; step < steps; step++, swap(&now, &next))
        KERNEL(step, ARRAYS(power, now), ARRAYS(next), rows, columns, power->device, now->device,
               next->device);
    to_host(ARRAYS(now));
}

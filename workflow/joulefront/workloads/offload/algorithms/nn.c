#include "nn.h"
#include "../harness.h"

static void distances_plain(int n, const float *points, float *distances)
{
#pragma acc parallel loop deviceptr(points, distances)
    for (int i = 0; i < n; i++)
        distances[i] = to_query(points[2 * i], points[2 * i + 1]);
}

static void distances_optimised(int n, const float *points, float *distances)
{
#pragma acc parallel loop gang vector vector_length(256) deviceptr(points, distances)
    for (int i = 0; i < n; i++)
        distances[i] = to_query(points[i], points[n + i]);
}

void nn(void)
{
    Array *points = array("points"), *distances = array("distances");
    const int n = number("points");
    to_device(ARRAYS(points));
    KERNEL(distances, ARRAYS(points), ARRAYS(distances), n, points->device, distances->device);
    to_host(ARRAYS(distances));
}

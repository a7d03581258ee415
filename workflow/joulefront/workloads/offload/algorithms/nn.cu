#include "nn.h"

__global__ void distances_plain(int n, const float *points, float *distances)
{
    const int i = THREAD_X;
    if (i < n)
        distances[i] = to_query(points[2 * i], points[2 * i + 1]);
}

__global__ void distances_optimised(int n, const float4 *restrict points,
                                    float4 *restrict distances)
{
    const int i = THREAD_X;
    if (i >= n / 4)
        return;
    const float4 x = points[i], y = points[n / 4 + i];
    distances[i] = make_float4(to_query(x.x, y.x), to_query(x.y, y.y), to_query(x.z, y.z),
                               to_query(x.w, y.w));
}

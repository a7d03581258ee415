#include "portable.h"

enum { HIDDEN = 16 };

/* Hidden unit j's input from the units first, first + step, ... below `end`. */
DEVICE float weighted_sum(const float *x, const float *weights, int j, int first, int end, int step)
{
    float sum = 0;
    for (int i = first; i < end; i += step)
        sum += x[i] * weights[i * HIDDEN + j];
    return sum;
}

/* Gradient descent with momentum. */
DEVICE void adjust(float x, float delta, float *weight, float *change)
{
    *change = 0.3f * delta * x + 0.3f * *change;
    *weight += *change;
}

#include "portable.h"

/* The cheapest of the three cells above cell x, of the cells first ... last. */
DEVICE int cheapest_above(const int *costs, int first, int last, int x)
{
    return smaller(costs[x], smaller(costs[larger(x - 1, first)], costs[smaller(x + 1, last)]));
}

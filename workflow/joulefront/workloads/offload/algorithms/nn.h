#include "portable.h"

DEVICE float to_query(float x, float y)
{
    return sqrtf((x - 30) * (x - 30) + (y - 90) * (y - 90));
}

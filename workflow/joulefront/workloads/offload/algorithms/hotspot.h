#include "grid.h"

/* Conduction along both axes, cooling by the air, and the power of the cell. */
DEVICE float heated(Cross t, float power)
{
    return t.centre + 0.2f * (t.west + t.east - 2 * t.centre) +
           0.15f * (t.north + t.south - 2 * t.centre) + 0.01f * (20 - t.centre) + power;
}

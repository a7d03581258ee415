/* Five-point stencils on a grid whose edge cells are their own outer neighbours. */
#pragma once
#include "portable.h"

typedef struct {
    float centre, north, south, west, east;
} Cross;

DEVICE Cross cross_at(const float *restrict grid, int rows, int columns, int y, int x)
{
    const float *row = grid + y * columns;
    const Cross cross = {row[x], grid[larger(y - 1, 0) * columns + x],
                         grid[smaller(y + 1, rows - 1) * columns + x], row[larger(x - 1, 0)],
                         row[smaller(x + 1, columns - 1)]};
    return cross;
}

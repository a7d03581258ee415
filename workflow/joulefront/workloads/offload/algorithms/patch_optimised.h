/* CUDA only: a thread's 4 x 4 cells of a grid and their rim, in registers. Rows of four come in one
   load, and all loads are under way before the first is needed. */
#pragma once
#include "grid.h"

enum { SIDE = 4 };

DEVICE void load_four(float *to, const float *restrict from)
{
    const float4 four = *(const float4 *)from;
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
}

DEVICE void store_four(float *to, const float *from)
{
    *(float4 *)to = make_float4(from[0], from[1], from[2], from[3]);
}

struct Patch {
    float cells[SIDE + 2][SIDE + 2];

    DEVICE Patch(const float *restrict grid, int rows, int columns, int y, int x)
    {
#pragma unroll
        for (int i = 0; i < SIDE + 2; i++) {
            const float *row = grid + smaller(larger(y + i - 1, 0), rows - 1) * columns;
            load_four(cells[i] + 1, row + x);
            cells[i][0] = row[larger(x - 1, 0)];
            cells[i][SIDE + 1] = row[smaller(x + SIDE, columns - 1)];
        }
    }

    DEVICE Cross at(int i, int j) const
    {
        return {cells[i + 1][j + 1], cells[i][j + 1], cells[i + 2][j + 1], cells[i + 1][j],
                cells[i + 1][j + 2]};
    }
};

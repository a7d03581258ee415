#include "nw.h"
#include "../harness.h"

/* The tiles of one antidiagonal are independent. One thread fills each, row by row. */
static void upper_plain(int n, int wave, const int *letters, const int *matches, int *scores)
{
#pragma acc parallel loop deviceptr(letters, matches, scores)
    for (int row = 0; row <= wave; row++)
        for (int i = 0; i < TILE; i++)
            for (int j = 0; j < TILE; j++)
                score_pair(n, letters, matches, scores, row * TILE + i, (wave - row) * TILE + j);
}

static void lower_plain(int n, int wave, const int *letters, const int *matches, int *scores)
{
#pragma acc parallel loop deviceptr(letters, matches, scores)
    for (int row = wave + 1 - n / TILE; row < n / TILE; row++)
        for (int i = 0; i < TILE; i++)
            for (int j = 0; j < TILE; j++)
                score_pair(n, letters, matches, scores, row * TILE + i, (wave - row) * TILE + j);
}

/* A gang fills each tile, with its lanes along the tile's own antidiagonals. */
static void upper_optimised(int n, int wave, const int *letters, const int *matches, int *scores)
{
#pragma acc parallel loop gang num_gangs(wave + 1) vector_length(TILE)                             \
    deviceptr(letters, matches, scores)
    for (int row = 0; row <= wave; row++)
        for (int sum = 0; sum < 2 * TILE - 1; sum++)
#pragma acc loop vector
            for (int i = larger(0, sum - TILE + 1); i < smaller(sum + 1, TILE); i++)
                score_pair(n, letters, matches, scores, row * TILE + i,
                           (wave - row) * TILE + sum - i);
}

static void lower_optimised(int n, int wave, const int *letters, const int *matches, int *scores)
{
#pragma acc parallel loop gang num_gangs(2 * n / TILE - 1 - wave) vector_length(TILE)              \
    deviceptr(letters, matches, scores)
    for (int row = wave + 1 - n / TILE; row < n / TILE; row++)
        for (int sum = 0; sum < 2 * TILE - 1; sum++)
#pragma acc loop vector
            for (int i = larger(0, sum - TILE + 1); i < smaller(sum + 1, TILE); i++)
                score_pair(n, letters, matches, scores, row * TILE + i,
                           (wave - row) * TILE + sum - i);
}

void nw(void)
{
    const int n = number("length"), tiles = n / TILE;
    Array *letters = array("letters"), *matches = array("matches"), *scores = array("scores");
    to_device(ARRAYS(letters, matches, scores));
    for (int wave = 0; wave < tiles; wave++)
        KERNEL(upper, ARRAYS(letters, matches, scores), ARRAYS(scores), n, wave, letters->device,
               matches->device, scores->device);
    for (int wave = tiles; wave < 2 * tiles - 1; wave++)
        KERNEL(lower, ARRAYS(letters, matches, scores), ARRAYS(scores), n, wave, letters->device,
               matches->device, scores->device);
    to_host(ARRAYS(scores));
}

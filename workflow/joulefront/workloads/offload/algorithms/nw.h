#include "portable.h"

enum { TILE = 32, LETTERS = 20, GAP = 4 };

/* `cell` points into a table whose rows are `stride` apart. */
DEVICE void score(int *cell, int stride, int match)
{
    *cell = larger(cell[-stride - 1] + match, larger(cell[-stride], cell[-1]) - GAP);
}

/* For letter i of the first sequence and letter j of the second, which follows it in `letters`. */
DEVICE void score_pair(int n, const int *letters, const int *matches, int *scores, int i, int j)
{
    const int match = matches[letters[i] * LETTERS + letters[n + j]];
    score(scores + (i + 1) * (n + 1) + j + 1, n + 1, match);
}

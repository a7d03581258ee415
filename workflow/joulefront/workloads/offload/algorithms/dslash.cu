#include "dslash.h"

__global__ void hop_plain(int n, int nt, int parity, const Complex *links, const Complex *in,
                          Complex *out)
{
    if (THREAD_X < n * n * n * nt / 2)
        hop(BY_RECORD, n, nt, parity, THREAD_X, links, in, out);
}

__global__ void hop_optimised(int n, int nt, int parity, const Complex *restrict links,
                              const Complex *restrict in, Complex *restrict out)
{
    if (THREAD_X < n * n * n * nt / 2)
        hop(COALESCED, n, nt, parity, THREAD_X, links, in, out);
}

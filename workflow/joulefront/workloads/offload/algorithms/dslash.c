#include "dslash.h"
#include "../harness.h"

static void hop_plain(int n, int nt, int parity, const Complex *links, const Complex *in,
                      Complex *out)
{
#pragma acc parallel loop deviceptr(links, in, out)
    for (int site = 0; site < n * n * n * nt / 2; site++)
        hop(BY_RECORD, n, nt, parity, site, links, in, out);
}

static void hop_optimised(int n, int nt, int parity, const Complex *links, const Complex *in,
                          Complex *out)
{
#pragma acc parallel loop gang vector vector_length(128) deviceptr(links, in, out)
    for (int site = 0; site < n * n * n * nt / 2; site++)
        hop(COALESCED, n, nt, parity, site, links, in, out);
}

void dslash(void)
{
    const int n = number("n"), nt = number("nt");
    Array *links = array("links"), *even = array("even"), *odd = array("odd");
    to_device(ARRAYS(links, even));
    KERNEL(hop, ARRAYS(links, even), ARRAYS(odd), n, nt, 1, links->device, even->device,
           odd->device);
    KERNEL(hop, ARRAYS(links, odd), ARRAYS(even), n, nt, 0, links->device, odd->device,
           even->device);
    to_host(ARRAYS(even));
}

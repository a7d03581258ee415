#include "cfd.h"

__global__ void initialise_plain(int n, const float *disturbance, float *u)
{
    if (THREAD_X < n)
        initialise(BY_RECORD, n, THREAD_X, disturbance, u);
}

__global__ void step_factor_plain(int n, const float *volumes, const float *u, float *factors)
{
    if (THREAD_X < n)
        step_factor(BY_RECORD, n, THREAD_X, volumes, u, factors);
}

__global__ void flux_plain(int n, const int *neighbours, const float *normals, const float *u,
                           float *fluxes)
{
    if (THREAD_X < n)
        flux(BY_RECORD, n, THREAD_X, neighbours, normals, u, fluxes);
}

__global__ void time_step_plain(int n, float share, const float *factors, const float *fluxes,
                                const float *start, float *out)
{
    if (THREAD_X < n)
        time_step(BY_RECORD, n, THREAD_X, share, factors, fluxes, start, out);
}

__global__ void initialise_optimised(int n, const float *disturbance, float *u)
{
    if (THREAD_X < n)
        initialise(COALESCED, n, THREAD_X, disturbance, u);
}

__global__ void step_factor_optimised(int n, const float *volumes, const float *u, float *factors)
{
    if (THREAD_X < n)
        step_factor(COALESCED, n, THREAD_X, volumes, u, factors);
}

__global__ void flux_optimised(int n, const int *neighbours, const float *normals, const float *u,
                               float *fluxes)
{
    if (THREAD_X < n)
        flux(COALESCED, n, THREAD_X, neighbours, normals, u, fluxes);
}

__global__ void time_step_optimised(int n, float share, const float *factors, const float *fluxes,
                                    const float *start, float *out)
{
    if (THREAD_X < n)
        time_step(COALESCED, n, THREAD_X, share, factors, fluxes, start, out);
}

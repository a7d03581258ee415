#include "cfd.h"
#include "../harness.h"

static void initialise_plain(int n, const float *disturbance, float *u)
{
#pragma acc parallel loop deviceptr(disturbance, u)
    for (int cell = 0; cell < n; cell++)
        initialise(BY_RECORD, n, cell, disturbance, u);
}

static void step_factor_plain(int n, const float *volumes, const float *u, float *factors)
{
#pragma acc parallel loop deviceptr(volumes, u, factors)
    for (int cell = 0; cell < n; cell++)
        step_factor(BY_RECORD, n, cell, volumes, u, factors);
}

static void flux_plain(int n, const int *neighbours, const float *normals, const float *u,
                       float *fluxes)
{
#pragma acc parallel loop deviceptr(neighbours, normals, u, fluxes)
    for (int cell = 0; cell < n; cell++)
        flux(BY_RECORD, n, cell, neighbours, normals, u, fluxes);
}

static void time_step_plain(int n, float share, const float *factors, const float *fluxes,
                            const float *start, float *out)
{
#pragma acc parallel loop deviceptr(factors, fluxes, start, out)
    for (int cell = 0; cell < n; cell++)
        time_step(BY_RECORD, n, cell, share, factors, fluxes, start, out);
}

static void initialise_optimised(int n, const float *disturbance, float *u)
{
#pragma acc parallel loop gang vector vector_length(128) deviceptr(disturbance, u)
    for (int cell = 0; cell < n; cell++)
        initialise(COALESCED, n, cell, disturbance, u);
}

static void step_factor_optimised(int n, const float *volumes, const float *u, float *factors)
{
#pragma acc parallel loop gang vector vector_length(128) deviceptr(volumes, u, factors)
    for (int cell = 0; cell < n; cell++)
        step_factor(COALESCED, n, cell, volumes, u, factors);
}

static void flux_optimised(int n, const int *neighbours, const float *normals, const float *u,
                           float *fluxes)
{
#pragma acc parallel loop gang vector vector_length(128) deviceptr(neighbours, normals, u, fluxes)
    for (int cell = 0; cell < n; cell++)
        flux(COALESCED, n, cell, neighbours, normals, u, fluxes);
}

static void time_step_optimised(int n, float share, const float *factors, const float *fluxes,
                                const float *start, float *out)
{
#pragma acc parallel loop gang vector vector_length(128) deviceptr(factors, fluxes, start, out)
    for (int cell = 0; cell < n; cell++)
        time_step(COALESCED, n, cell, share, factors, fluxes, start, out);
}

void cfd(void)
{
    const int n = number("width") * number("height"), steps = number("steps");
    Array *neighbours = array("neighbours"), *normals = array("normals");
    Array *volumes = array("volumes"), *disturbance = array("disturbance"), *u = array("state");
    Array *stage = array("stage"), *factors = array("factors"), *fluxes = array("fluxes");
    to_device(ARRAYS(neighbours, normals, volumes, disturbance));
    KERNEL(initialise, ARRAYS(disturbance), ARRAYS(u), n, disturbance->device, u->device);
    for (int step = 0; step < steps; step++) {
        KERNEL(step_factor, ARRAYS(volumes, u), ARRAYS(factors), n, volumes->device, u->device,
               factors->device);
        for (int left = 3; left; left--) {
            Array *in = left == 3 ? u : stage, *out = left == 1 ? u : stage;
            KERNEL(flux, ARRAYS(neighbours, normals, in), ARRAYS(fluxes), n, neighbours->device,
                   normals->device, in->device, fluxes->device);
            KERNEL(time_step, ARRAYS(factors, fluxes, u), ARRAYS(out), n, 1.0f / left,
                   factors->device, fluxes->device, u->device, out->device);
        }
    }
    to_host(ARRAYS(u));
}

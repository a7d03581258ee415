#include "lavamd.h"
#include "../harness.h"

static void forces_plain(int nx, int ny, int nz, const Four *particles, Four *fields)
{
#pragma acc parallel loop collapse(2) deviceptr(particles, fields)
    for (int box = 0; box < nx * ny * nz; box++)
        for (int i = 0; i < PER_BOX; i++)
            field_at(nx, ny, nz, box, i, particles, fields);
}

static void forces_optimised(int nx, int ny, int nz, const Four *particles, Four *fields)
{
    const int boxes = nx * ny * nz;
#pragma acc parallel loop gang num_gangs(boxes) vector_length(128) deviceptr(particles, fields)
    for (int box = 0; box < boxes; box++)
#pragma acc loop vector
        for (int i = 0; i < PER_BOX; i++)
            field_at(nx, ny, nz, box, i, particles, fields);
}

void lavamd(void)
{
    const int nx = number("nx"), ny = number("ny"), nz = number("nz");
    Array *particles = array("particles"), *fields = array("fields");
    to_device(ARRAYS(particles));
    KERNEL(forces, ARRAYS(particles), ARRAYS(fields), nx, ny, nz, particles->device,
           fields->device);
    to_host(ARRAYS(fields));
}

#include "srad.h"
#include "../harness.h"

static void coefficient_plain(int rows, int columns, float speckle, const float *image, float *c)
{
#pragma acc parallel loop collapse(2) deviceptr(image, c)
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            c[y * columns + x] = conductance(cross_at(image, rows, columns, y, x), speckle);
}

static void update_plain(int rows, int columns, const float *image, const float *c, float *next)
{
#pragma acc parallel loop collapse(2) deviceptr(image, c, next)
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            next[y * columns + x] =
                diffused(cross_at(image, rows, columns, y, x), cross_at(c, rows, columns, y, x));
}

static void coefficient_optimised(int rows, int columns, float speckle, const float *image,
                                  float *c)
{
#pragma acc parallel loop gang num_gangs(rows) vector_length(256) deviceptr(image, c)
    for (int y = 0; y < rows; y++)
#pragma acc loop vector
        for (int x = 0; x < columns; x++)
            c[y * columns + x] = conductance(cross_at(image, rows, columns, y, x), speckle);
}

static void update_optimised(int rows, int columns, const float *image, const float *c, float *next)
{
#pragma acc parallel loop gang num_gangs(rows) vector_length(256) deviceptr(image, c, next)
    for (int y = 0; y < rows; y++)
#pragma acc loop vector
        for (int x = 0; x < columns; x++)
            next[y * columns + x] =
                diffused(cross_at(image, rows, columns, y, x), cross_at(c, rows, columns, y, x));
}

void srad(void)
{
    const int rows = number("rows"), columns = number("columns"), steps = number("steps");
    Array *image = array("image"), *c = array("conductance"), *next = array("next");
    to_device(ARRAYS(image));
    for (int step = 0; step < steps; step++, swap(&image, &next)) {
        KERNEL(coefficient, ARRAYS(image), ARRAYS(c), rows, columns, 0.08f / (1 + step),
               image->device, c->device);
        KERNEL(update, ARRAYS(image, c), ARRAYS(next), rows, columns, image->device, c->device,
               next->device);
    }
    to_host(ARRAYS(image));
}

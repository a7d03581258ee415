#include "grid.h"

/* 1 / (1 + (q^2 - q0^2) / (q0^2 (1 + q0^2))), at most 1, brought to one division. `speckle` is
   q0^2, and q is the instantaneous coefficient of variation. */
DEVICE float conductance(Cross image, float speckle)
{
    const float n = image.north - image.centre, s = image.south - image.centre;
    const float w = image.west - image.centre, e = image.east - image.centre;
    const float laplacian = n + s + w + e, mean = image.centre + 0.25f * laplacian;
    const float gradient = n * n + s * s + w * w + e * e;
    const float variation = 0.5f * gradient - 0.0625f * laplacian * laplacian;
    const float scaled = speckle * mean * mean;
    const float c = (1 + speckle) * scaled / (speckle * scaled + variation);
    return c < 1 ? c : 1;
}

DEVICE float diffused(Cross image, Cross c)
{
    const float flow = c.centre * (image.north + image.west - 2 * image.centre) +
                       c.south * (image.south - image.centre) +
                       c.east * (image.east - image.centre);
    return image.centre + 0.125f * flow;
}

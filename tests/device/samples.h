/* Plain C, as a header that is shared with the CPU's kernels would be. */
#pragma once

typedef struct {
    double re, im;
} Complex;

typedef struct {
    int shift;
    double scale;
} Affine;

static inline double affine(const Affine *restrict how, double x)
{
    return how->scale * x + how->shift;
}

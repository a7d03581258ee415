#include "portable.h"

enum { PER_BOX = 100, NEARBY = 27 };

/* A position and a charge, or a force and a potential. */
typedef struct {
    double x, y, z, w;
} Four;

/* The k-th box around `box`, itself included; -1 outside the domain. */
DEVICE int nearby(int nx, int ny, int nz, int box, int k)
{
    const int x = box % nx + k % 3 - 1, y = box / nx % ny + k / 3 % 3 - 1;
    const int z = box / (nx * ny) + k / 9 - 1;
    return x < 0 || x >= nx || y < 0 || y >= ny || z < 0 || z >= nz ? -1 : (z * ny + y) * nx + x;
}

/* Adds the potential q exp(-r^2 / 2) of a box's particles, and its force. */
DEVICE Four with_box(Four sum, Four own, const Four *others)
{
    for (int j = 0; j < PER_BOX; j++) {
        const double x = own.x - others[j].x, y = own.y - others[j].y, z = own.z - others[j].z;
        const double potential = others[j].w * exp(-0.5 * (x * x + y * y + z * z));
        sum.x += potential * x, sum.y += potential * y, sum.z += potential * z, sum.w += potential;
    }
    return sum;
}

DEVICE void field_at(int nx, int ny, int nz, int box, int i, const Four *particles, Four *fields)
{
    Four sum = {0, 0, 0, 0};
    for (int k = 0; k < NEARBY; k++) {
        const int other = nearby(nx, ny, nz, box, k);
        if (other >= 0)
            sum = with_box(sum, particles[box * PER_BOX + i], particles + other * PER_BOX);
    }
    fields[box * PER_BOX + i] = sum;
}

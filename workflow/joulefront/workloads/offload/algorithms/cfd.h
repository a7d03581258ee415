#include "portable.h"

enum { DENSITY, MOMENTUM, ENERGY = 4, VARIABLES, FACES = 4, WALL = -1, FAR_FIELD = -2 };

typedef struct {
    float u[VARIABLES], pressure, fastest_wave;
} Gas;

/* An ideal gas with gamma = 1.4. */
DEVICE Gas gas(float density, float x, float y, float z, float energy)
{
    const float speed_squared = (x * x + y * y + z * z) / (density * density);
    const float pressure = 0.4f * (energy - 0.5f * density * speed_squared);
    const Gas state = {{density, x, y, z, energy},
                       pressure,
                       sqrtf(speed_squared) + sqrtf(1.4f * pressure / density)};
    return state;
}

DEVICE Gas far_field(void) { return gas(1.4f, 1.2f, 0.3f, -0.2f, 3.1f); }

DEVICE Gas gas_in(Layout layout, int n, int cell, const float *u)
{
    const float *first = u + place(layout, cell, n, 0, VARIABLES);
    const int step = place(layout, 0, n, 1, VARIABLES);
    return gas(first[0], first[step], first[2 * step], first[3 * step], first[4 * step]);
}

DEVICE void initialise(Layout layout, int n, int cell, const float *disturbance, float *u)
{
    const Gas far = far_field();
    for (int v = 0; v < VARIABLES; v++) {
        const int i = place(layout, cell, n, v, VARIABLES);
        u[i] = far.u[v] * (1 + disturbance[i]);
    }
}

/* The cell's own time step, over its volume. */
DEVICE void step_factor(Layout layout, int n, int cell, const float *volumes, const float *u,
                        float *factors)
{
    factors[cell] = 0.25f / (sqrtf(volumes[cell]) * gas_in(layout, n, cell, u).fastest_wave);
}

/* Takes `share` of the Euler flux along `normal` from `sum`. */
DEVICE void subtract_flux(float *sum, float share, const Gas *state, const float *normal)
{
    const float *momentum = state->u + MOMENTUM;
    const float mass = momentum[0] * normal[0] + momentum[1] * normal[1] + momentum[2] * normal[2];
    const float speed = mass / state->u[DENSITY];
    sum[DENSITY] -= share * mass;
    for (int k = 0; k < 3; k++)
        sum[MOMENTUM + k] -= share * (speed * momentum[k] + state->pressure * normal[k]);
    sum[ENERGY] -= share * speed * (state->u[ENERGY] + state->pressure);
}

/* Rusanov's flux into the cell. A normal points outwards, and its length is the face's area. */
DEVICE void flux(Layout layout, int n, int cell, const int *restrict neighbours,
                 const float *restrict normals, const float *restrict u, float *restrict fluxes)
{
    const Gas own = gas_in(layout, n, cell, u);
    float sum[VARIABLES] = {0};
    for (int face = 0; face < FACES; face++) {
        const int neighbour = neighbours[place(layout, cell, n, face, FACES)];
        float normal[3], area_squared = 0;
        for (int k = 0; k < 3; k++) {
            normal[k] = normals[place(layout, cell, n, 3 * face + k, 3 * FACES)];
            area_squared += normal[k] * normal[k];
        }
        if (neighbour == WALL) {
            for (int k = 0; k < 3; k++)
                sum[MOMENTUM + k] -= own.pressure * normal[k];
            continue;
        }
        const Gas other = neighbour == FAR_FIELD ? far_field() : gas_in(layout, n, neighbour, u);
        subtract_flux(sum, 0.5f, &own, normal);
        subtract_flux(sum, 0.5f, &other, normal);
        const float wave =
            own.fastest_wave > other.fastest_wave ? own.fastest_wave : other.fastest_wave;
        for (int v = 0; v < VARIABLES; v++)
            sum[v] += 0.5f * wave * sqrtf(area_squared) * (other.u[v] - own.u[v]);
    }
    for (int v = 0; v < VARIABLES; v++)
        fluxes[place(layout, cell, n, v, VARIABLES)] = sum[v];
}

/* `out` may be `start`. */
DEVICE void time_step(Layout layout, int n, int cell, float share, const float *factors,
                      const float *fluxes, const float *start, float *out)
{
    const float factor = share * factors[cell];
    float next[VARIABLES];
    for (int v = 0; v < VARIABLES; v++) {
        const int i = place(layout, cell, n, v, VARIABLES);
        next[v] = start[i] + factor * fluxes[i];
    }
    for (int v = 0; v < VARIABLES; v++)
        out[place(layout, cell, n, v, VARIABLES)] = next[v];
}

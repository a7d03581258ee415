#include "portable.h"

/* A site's record holds its colour vector, or two rows of its four links for both parities. */
enum { COLOURS = 3, LINK = 6, LINKS = 2 * 4 * LINK };

typedef struct ALIGNED(16) {
    double re, im;
} Complex;

typedef struct {
    Layout layout;
    int sites, parity; /* of the output */
    const Complex *links, *in;
} Fields;

/* a + sign b c, with b conjugated if `imaginary` is -1. */
DEVICE Complex plus_product(Complex a, double sign, Complex b, double imaginary, Complex c)
{
    const double re = sign * b.re, im = sign * imaginary * b.im;
    const Complex sum = {a.re + re * c.re - im * c.im, a.im + re * c.im + im * c.re};
    return sum;
}

/* Adds sign U psi(neighbour), or with `back` sign U^dagger psi(neighbour). */
DEVICE void add_hop(Complex *sum, Fields f, int mu, int back, int site, int neighbour, double sign)
{
    const int owner = back ? neighbour : site, first = (4 * (f.parity ^ back) + mu) * LINK;
    Complex u[3][COLOURS];
    for (int row = 0; row < 2; row++)
        for (int a = 0; a < COLOURS; a++)
            u[row][a] = f.links[place(f.layout, owner, f.sites, first + COLOURS * row + a, LINKS)];
    for (int a = 0; a < COLOURS; a++) {
        const int b = (a + 1) % COLOURS, c = (a + 2) % COLOURS;
        const Complex zero = {0, 0};
        u[2][a] = plus_product(plus_product(zero, 1, u[0][b], 1, u[1][c]), -1, u[0][c], 1, u[1][b]);
        u[2][a].im = -u[2][a].im;
    }
    for (int b = 0; b < COLOURS; b++) {
        Complex psi = f.in[place(f.layout, neighbour, f.sites, b, COLOURS)];
        psi.re *= sign, psi.im *= sign;
        for (int a = 0; a < COLOURS; a++)
            sum[a] = plus_product(sum[a], 1, back ? u[b][a] : u[a][b], back ? -1 : 1, psi);
    }
}

/* Both hops along mu. `index` counts the sites of both parities, and time is antiperiodic. */
DEVICE void add_axis(Complex *sum, Fields f, int mu, int index, int stride, int at, int extent,
                     int phase)
{
    const double eta = phase % 2 ? -0.5 : 0.5, around = mu == 3 ? -eta : eta;
    const int up = index + (at == extent - 1 ? 1 - extent : 1) * stride;
    const int down = index + (at == 0 ? extent - 1 : -1) * stride;
    add_hop(sum, f, mu, 0, index / 2, up / 2, at == extent - 1 ? around : eta);
    add_hop(sum, f, mu, 1, index / 2, down / 2, at == 0 ? -around : -eta);
}

/* The staggered D at one site of an n^3 x nt lattice. */
DEVICE void hop(Layout layout, int n, int nt, int parity, int site, const Complex *restrict links,
                const Complex *restrict in, Complex *restrict out)
{
    const Fields f = {layout, n * n * n * nt / 2, parity, links, in};
    const int line = 2 * site / n, y = line % n, z = line / n % n, t = line / (n * n);
    const int index = 2 * site + (y + z + t + parity) % 2, x = index - line * n;
    Complex sum[COLOURS] = {{0, 0}, {0, 0}, {0, 0}};
    add_axis(sum, f, 0, index, 1, x, n, 0);
    add_axis(sum, f, 1, index, n, y, n, x);
    add_axis(sum, f, 2, index, n * n, z, n, x + y);
    add_axis(sum, f, 3, index, n * n * n, t, nt, x + y + z);
    for (int a = 0; a < COLOURS; a++)
        out[place(layout, site, f.sites, a, COLOURS)] = sum[a];
}

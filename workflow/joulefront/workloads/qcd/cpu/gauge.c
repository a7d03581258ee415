/* Kernels on fields in natural order, [t][z][y][x], in double precision. */
#include <complex.h>
#include <math.h>
#include <omp.h>
#include <stdint.h>

typedef struct { double complex e[3][3]; } matrix;

/* A block of sites, with a margin of its neighbours' sites in the directions that are cut. */
typedef struct { int64_t extent[4], margin[4]; } box;

#define ELEMENTS(r, c) for (int r = 0; r < 3; r++) for (int c = 0; c < 3; c++)

int vector_bytes(void)
{
#if defined __AVX512F__
    return 64;
#elif defined __AVX__
    return 32;
#else
    return 16;
#endif
}

/* Returns the size of the team that OpenMP then really gives. */
int use_threads(long wanted)
{
    int threads = 0;
    omp_set_dynamic(0);
    omp_set_num_threads(wanted);
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}

/* Philox4x32-10 (Salmon et al., SC11), counting (site, draw, stream) under the key `seed`.
   Gives 4 * draws numbers in (-1, 1) for each site. */
void noise(long count, const int64_t *sites, long draws, long stream, long seed, double *out)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++)
        for (long draw = 0; draw < draws; draw++) {
            uint32_t a = sites[i], b = sites[i] >> 32, c = draw, d = stream;
            uint32_t key0 = seed, key1 = seed >> 32;
#pragma GCC unroll 10
            for (int round = 0; round < 10; round++) {
                const uint64_t p = (uint64_t)0xD2511F53 * a, q = (uint64_t)0xCD9E8D57 * c;
                a = q >> 32 ^ b ^ key0, b = q, c = p >> 32 ^ d ^ key1, d = p;
                key0 += 0x9E3779B9, key1 += 0xBB67AE85;
            }
            const int32_t words[4] = {a, b, c, d};
            for (int w = 0; w < 4; w++)
                out[4 * (i * draws + draw) + w] = (words[w] + 0.5) * 0x1p-31;
        }
}

static inline double complex inner(const double complex *a, const double complex *b)
{
    return conj(a[0]) * b[0] + conj(a[1]) * b[1] + conj(a[2]) * b[2];
}

static inline void normalise(double complex *row)
{
    const double scale = 1 / sqrt(creal(inner(row, row)));
    for (int c = 0; c < 3; c++) row[c] *= scale;
}

/* Gram-Schmidt on the first two rows; the third is conj(row 0 x row 1). */
void reunitarise(long count, matrix *links)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++) {
        double complex *a = links[i].e[0], *b = links[i].e[1];
        normalise(a);
        const double complex overlap = inner(a, b);
        for (int c = 0; c < 3; c++) b[c] -= overlap * a[c];
        normalise(b);
        for (int c = 0; c < 3; c++) {
            const int j = (c + 1) % 3, k = (c + 2) % 3;
            links[i].e[2][c] = conj(a[j] * b[k] - a[k] * b[j]);
        }
    }
}

static inline matrix times(matrix a, matrix b)
{
    matrix p;
    ELEMENTS(r, c)
        p.e[r][c] = a.e[r][0] * b.e[0][c] + a.e[r][1] * b.e[1][c] + a.e[r][2] * b.e[2][c];
    return p;
}

static inline matrix dagger(matrix a)
{
    matrix d;
    ELEMENTS(r, c) d.e[r][c] = conj(a.e[c][r]);
    return d;
}

static inline double complex trace(matrix a) { return a.e[0][0] + a.e[1][1] + a.e[2][2]; }

/* Of a traceless matrix. By Cayley-Hamilton x^3 = s x + det, so the Taylor series, summed by
   Horner's rule, is f0 + f1 x + f2 x^2. 30 terms reach rounding for any rho up to 1/2. */
static matrix exponential(matrix x)
{
    const matrix square = times(x, x);
    const double complex s = trace(square) / 2, det = trace(times(square, x)) / 3;
    double complex f0 = 1, f1 = 0, f2 = 0;
    for (int n = 30; n > 0; n--) {
        const double complex g0 = f2 * det, g1 = f0 + f2 * s, g2 = f1;
        const double inverse = 1.0 / n;
        f0 = 1 + g0 * inverse, f1 = g1 * inverse, f2 = g2 * inverse;
    }
    matrix sum;
    ELEMENTS(r, c) sum.e[r][c] = (r == c) * f0 + f1 * x.e[r][c] + f2 * square.e[r][c];
    return sum;
}

/* The index of an inner site, and what to add to it for a step up or down in each direction. */
typedef struct { long at, up[4], down[4]; } place;

static place locate(const box *b, long site)
{
    place p = {0};
    long stride = 1;
    for (int mu = 0; mu < 4; mu++) {
        const long width = b->extent[mu] + 2 * b->margin[mu];
        const long x = site % b->extent[mu] + b->margin[mu];
        p.at += x * stride;
        p.up[mu] = (x == width - 1 ? 1 - width : 1) * stride;
        p.down[mu] = (x == 0 ? width - 1 : -1) * stride;
        site /= b->extent[mu];
        stride *= width;
    }
    return p;
}

static long volume(const box *b)
{
    return b->extent[0] * b->extent[1] * b->extent[2] * b->extent[3];
}

static inline matrix upper_staple(const matrix (*u)[4], const place *p, int mu, int nu)
{
    return times(times(u[p->at][nu], u[p->at + p->up[nu]][mu]), dagger(u[p->at + p->up[mu]][nu]));
}

static inline matrix lower_staple(const matrix (*u)[4], const place *p, int mu, int nu)
{
    const long below = p->at + p->down[nu];
    return times(times(dagger(u[below][nu]), u[below][mu]), u[below + p->up[mu]][nu]);
}

/* For each inner site, the mean of Re tr / 3 over its six plaquettes. */
void plaquettes(const box *b, const matrix (*u)[4], double *out)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < volume(b); i++) {
        const place p = locate(b, i);
        double sum = 0;
        for (int mu = 1; mu < 4; mu++)
            for (int nu = 0; nu < mu; nu++)
                sum += creal(trace(times(upper_staple(u, &p, mu, nu), dagger(u[p.at][mu]))));
        out[i] = sum / 18;
    }
}

/* One step of stout smearing, (1) to (3) of hep-lat/0311018, on the inner sites. */
void stout(const box *b, const matrix (*u)[4], double rho, matrix (*smeared)[4])
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < volume(b); i++) {
        const place p = locate(b, i);
        for (int mu = 0; mu < 4; mu++) {
            matrix staples = {0}, exponent;
            for (int nu = 0; nu < 4; nu++) {
                if (nu == mu) continue;
                const matrix upper = upper_staple(u, &p, mu, nu);
                const matrix lower = lower_staple(u, &p, mu, nu);
                ELEMENTS(r, c) staples.e[r][c] += upper.e[r][c] + lower.e[r][c];
            }
            const matrix omega = times(staples, dagger(u[p.at][mu]));
            ELEMENTS(r, c) exponent.e[r][c] = rho / 2 * (omega.e[r][c] - conj(omega.e[c][r]));
            const double complex mean = trace(exponent) / 3;
            for (int c = 0; c < 3; c++) exponent.e[c][c] -= mean;
            smeared[p.at][mu] = times(exponential(exponent), u[p.at][mu]);
        }
    }
}

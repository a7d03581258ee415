/* Multigrid on one rank's box of a periodic cube. Rows along x are whole and wrap around; along y
   and z, a field has one layer of ghosts, at index -1 and past the end. */
#include "fetch.h"
#include "random.h"

enum { LONGEST = 4096, LINE = 8, TILE_ROWS = 32, WORTH_THREADS = 16384 };

#define SIMD _Pragma("omp simd simdlen(8)")

typedef struct {
    long side, pitch; /* the points of a row, and its length in memory */
    long first_z, planes, first_y, rows;
} Box;

static inline long row_at(const Box *box, long z, long y)
{
    return ((z + 1) * (box->rows + 2) + y + 1) * box->pitch;
}

static inline int is_large(const Box *box)
{
    return box->side * box->rows * box->planes > WORTH_THREADS;
}

/* A 27-point stencil, with weights w for the centre, a face, an edge and a corner, gives
   middle[x] + flank[x - 1] + flank[x + 1] along a row. Meanwhile it fetches what the next row will
   need from memory: its new row of the input, and the two rows `also`. A row shorter than a cache
   line runs into its padding. */
static inline void collapse(const Box *box, const double *row, const double *w,
                            const double *const also[2], double *restrict middle,
                            double *restrict flank)
{
    const long n = box->side, y = box->pitch, z = y * (box->rows + 2);
    const double w0 = w[0], w1 = w[1], w2 = w[2], w3 = w[3];
    for (long x = 0; x < n; x += LINE) {
        FETCH(row + x + z + 2 * y);
        FETCH(also[0] + x);
        FETCH(also[1] + x);
        SIMD for (int i = 0; i < LINE; i++) {
            const double *at = row + x + i;
            const double faces = (at[-y] + at[y]) + (at[-z] + at[z]);
            const double edges = (at[-z - y] + at[-z + y]) + (at[z - y] + at[z + y]);
            middle[x + i] = w0 * *at + w1 * faces + w2 * edges;
            flank[x + i] = w1 * *at + w2 * faces + w3 * edges;
        }
    }
    flank[-1] = flank[n - 1];
    flank[n] = flank[0];
}

/* out = base + stencil(in). `base` may be `out`, or null for 0. A thread takes a tile of rows up
   through the planes, so that the three planes it reads stay in its cache. */
void apply(const Box *box, const double *w, const double *in, const double *base, double *out)
{
    static const double zeros[LONGEST];
#pragma omp parallel for collapse(2) schedule(static) if (is_large(box))
    for (long tile = 0; tile < box->rows; tile += TILE_ROWS)
        for (long z = 0; z < box->planes; z++)
            for (long y = tile; y < tile + TILE_ROWS && y < box->rows; y++) {
                _Alignas(64) double middle[LONGEST], padded[LONGEST + 16];
                double *flank = padded + 8;
                const long at = row_at(box, z, y), n = box->side;
                const double *start = base ? base + at : zeros;
                const double *also[] = {base ? start + box->pitch : zeros, out + at + box->pitch};
                collapse(box, in + at, w, also, middle, flank);
                SIMD for (long x = 0; x < n; x++)
                    out[at + x] = start[x] + middle[x] + (flank[x - 1] + flank[x + 1]);
            }
}

/* The stencil at the odd points alone. */
void coarsen(const Box *fine, const double *w, const double *in, const Box *coarse, double *out)
{
    const long z0 = 1 - fine->first_z % 2, y0 = 1 - fine->first_y % 2;
#pragma omp parallel for collapse(2) schedule(static) if (is_large(fine))
    for (long tile = 0; tile < coarse->rows; tile += TILE_ROWS)
        for (long z = 0; z < coarse->planes; z++)
            for (long y = tile; y < tile + TILE_ROWS && y < coarse->rows; y++) {
                _Alignas(64) double middle[LONGEST], padded[LONGEST + 16];
                double *flank = padded + 8, *row = out + row_at(coarse, z, y);
                const long n = coarse->side;
                const long at_z = z0 + 2 * z, at_y = y0 + 2 * y;
                const double *also[] = {in + row_at(fine, at_z, at_y + 2),
                                        in + row_at(fine, at_z + 1, at_y + 3)};
                collapse(fine, in + row_at(fine, at_z, at_y), w, also, middle, flank);
                SIMD for (long x = 0; x < n; x++)
                    row[x] = middle[2 * x + 1] + (flank[2 * x] + flank[2 * x + 2]);
            }
}

/* Trilinear interpolation, into `out` or added to it. It fills the ghosts too. */
void refine(const Box *coarse, const double *in, const Box *fine, long adds, double *out)
{
#pragma omp parallel for collapse(2) schedule(static) if (is_large(fine))
    for (long z = -1; z <= fine->planes; z++)
        for (long y = -1; y <= fine->rows; y++) {
            /* Fine index i lies between these coarse ones, which are equal if i is odd. */
            const long i = z + fine->first_z % 2, below = (i + 1) / 2 - 1, above = i / 2 - (i < 0);
            const long j = y + fine->first_y % 2, left = (j + 1) / 2 - 1, right = j / 2 - (j < 0);
            const double *a = in + row_at(coarse, below, left);
            const double *b = in + row_at(coarse, below, right);
            const double *c = in + row_at(coarse, above, left);
            const double *d = in + row_at(coarse, above, right);
            _Alignas(64) double padded[LONGEST / 2 + 8];
            double *mean = padded + 8, *row = out + row_at(fine, z, y);
            const long n = coarse->side;
            SIMD for (long x = 0; x < n; x++)
                mean[x] = 0.25 * ((a[x] + b[x]) + (c[x] + d[x]));
            mean[-1] = mean[n - 1];
            if (!adds)
                memset(row, 0, 2 * n * sizeof *row);
            SIMD for (long x = 0; x < n; x++) {
                row[2 * x] += 0.5 * (mean[x - 1] + mean[x]);
                row[2 * x + 1] += mean[x];
            }
        }
}

void sum_squares(const Box *box, const double *field, double *result)
{
    double sum = 0;
#pragma omp parallel for collapse(2) schedule(static) reduction(+ : sum) if (is_large(box))
    for (long z = 0; z < box->planes; z++)
        for (long y = 0; y < box->rows; y++) {
            const double *row = field + row_at(box, z, y);
#pragma omp simd reduction(+ : sum)
            for (long x = 0; x < box->side; x++)
                sum += row[x] * row[x];
        }
    *result = sum;
}

void random_numbers(long seed, long first, long count, double *numbers)
{
    Stream stream = stream_at(seed, first, 1);
    draw(&stream, numbers, count);
}

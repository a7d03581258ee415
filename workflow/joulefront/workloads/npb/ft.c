/* FT: Fourier transforms of eight lines at once, one in each lane of a vector. */
#include <math.h>

#include "fetch.h"
#include "random.h"

enum { LANES = 8, LONGEST = 512, BUNDLE = 4 };

#define EACH_LANE _Pragma("omp simd simdlen(8)") for (int l = 0; l < LANES; l++)

typedef struct { /* points that follow each other along x */
    _Alignas(64) double re[LANES], im[LANES];
} Block;

typedef struct { /* where the blocks of one y lie: at start + step (z nx / LANES + x / LANES) */
    long start, step;
} Row;

static double cosines[LONGEST], sines[LONGEST];
static int bits_reversed[LONGEST];

__attribute__((constructor)) static void fill_tables(void)
{
    for (int i = 0; i < LONGEST; i++) {
        cosines[i] = cos(2 * M_PI * i / LONGEST);
        sines[i] = sin(2 * M_PI * i / LONGEST);
        bits_reversed[i] = bits_reversed[i / 2] / 2 + i % 2 * LONGEST / 2;
    }
}

static inline void put_turned(Block *to, int l, double re, double im, double cosine, double sine)
{
    to->re[l] = re * cosine - im * sine;
    to->im[l] = re * sine + im * cosine;
}

/* Two steps of decimation in frequency, which leave four transforms of a quarter the length. */
static inline void quarter(Block *line, long n, double sign)
{
    const long q = n / 4, step = LONGEST / n;
    for (long j = 0; j < q; j++) {
        Block *a = line + j, *b = a + q, *c = b + q, *d = c + q;
        const long k = j * step;
        const double cos1 = cosines[k], cos2 = cosines[2 * k], cos3 = cosines[3 * k];
        const double sin1 = sign * sines[k], sin2 = sign * sines[2 * k], sin3 = sign * sines[3 * k];
        EACH_LANE {
            const double even_re = a->re[l] + c->re[l], even_im = a->im[l] + c->im[l];
            const double gap_re = a->re[l] - c->re[l], gap_im = a->im[l] - c->im[l];
            const double odd_re = b->re[l] + d->re[l], odd_im = b->im[l] + d->im[l];
            const double turn_re = sign * (d->im[l] - b->im[l]);
            const double turn_im = sign * (b->re[l] - d->re[l]);
            a->re[l] = even_re + odd_re;
            a->im[l] = even_im + odd_im;
            put_turned(b, l, even_re - odd_re, even_im - odd_im, cos2, sin2);
            put_turned(c, l, gap_re + turn_re, gap_im + turn_im, cos1, sin1);
            put_turned(d, l, gap_re - turn_re, gap_im - turn_im, cos3, sin3);
        }
    }
}

static inline void transform_pair(Block *pair)
{
    EACH_LANE {
        const double re = pair[1].re[l], im = pair[1].im[l];
        pair[1].re[l] = pair[0].re[l] - re;
        pair[1].im[l] = pair[0].im[l] - im;
        pair[0].re[l] += re;
        pair[0].im[l] += im;
    }
}

/* In place, for a power of two from 8 to LONGEST. Mode k ends at `place_of_mode(k, n)`.
   Meanwhile it fetches the n blocks of `next`, so that memory and arithmetic work at once. */
static void transform(Block *line, long n, double sign, const Block *const *next)
{
    quarter(line, n, sign);
    for (int i = 0; n <= 16 && next && i < n; i++) {
        FETCH(next[i]->re);
        FETCH(next[i]->im);
    }
    for (int part = 0; part < 4; part++)
        if (n == 8)
            transform_pair(line + 2 * part);
        else if (n == 16)
            quarter(line + 4 * part, 4, sign);
        else
            transform(line + n / 4 * part, n / 4, sign, next ? next + n / 4 * part : NULL);
}

static inline long place_of_mode(long k, long n)
{
    return bits_reversed[k] >> __builtin_ctzl(LONGEST / n);
}

static inline Block *block_at(Block *field, Row row, long strip)
{
    return field + row.start + row.step * strip;
}

/* Lane l of block i becomes lane i of block l. */
static inline void transpose(Block *const from[LANES], Block *const to[LANES])
{
#if defined(__AVX512F__) && !defined(__clang__)
    typedef double Vector __attribute__((vector_size(64), may_alias));
    typedef long Order __attribute__((vector_size(64)));
    const Order low = {0, 8, 1, 9, 2, 10, 3, 11}, high = low + 4;
    for (int part = 0; part < 2; part++) { /* three perfect shuffles make a transposition */
        Vector v[4][LANES];
        for (int i = 0; i < LANES; i++)
            v[0][i] = ((const Vector *)from[i])[part];
        for (int done = 0; done < 3; done++)
            for (int i = 0; i < LANES / 2; i++) {
                v[done + 1][2 * i] = __builtin_shuffle(v[done][i], v[done][i + 4], low);
                v[done + 1][2 * i + 1] = __builtin_shuffle(v[done][i], v[done][i + 4], high);
            }
        for (int i = 0; i < LANES; i++)
            ((Vector *)to[i])[part] = v[3][i];
    }
#else
    for (int i = 0; i < LANES; i++)
        for (int l = 0; l < LANES; l++) {
            to[l]->re[i] = from[i]->re[l];
            to[l]->im[i] = from[i]->im[l];
        }
#endif
}

static void along_y(Block *field, const Row *rows, long strip, long ny, double sign)
{
    Block line[LONGEST];
    const Block *next[LONGEST];
    for (long y = 0; y < ny; y++) {
        line[y] = *block_at(field, rows[y], strip);
        next[y] = block_at(field, rows[y], strip + 1);
    }
    transform(line, ny, sign, next);
    for (long y = 0; y < ny; y++)
        *block_at(field, rows[y], strip) = line[place_of_mode(y, ny)];
}

/* Of LANES rows. */
static void along_x(Block *field, const Row *rows, long first_strip, long nx, double sign)
{
    Block line[LONGEST], *in_field[LANES], *in_line[LANES];
    const Block *next[LONGEST];
    for (long x = 0; x < nx; x += LANES) {
        for (int i = 0; i < LANES; i++) {
            in_field[i] = block_at(field, rows[i], first_strip + x / LANES);
            in_line[i] = line + x + i;
            next[x + i] = in_field[i] + LANES;
        }
        transpose(in_field, in_line);
    }
    transform(line, nx, sign, next);
    for (long x = 0; x < nx; x += LANES) {
        for (int i = 0; i < LANES; i++) {
            in_field[i] = block_at(field, rows[i], first_strip + x / LANES);
            in_line[i] = line + place_of_mode(x + i, nx);
        }
        transpose(in_line, in_field);
    }
}

void transform_planes(Block *field, const Row *rows, long nx, long ny, long planes, double sign)
{
    const long strips = nx / LANES;
#pragma omp parallel for schedule(static)
    for (long z = 0; z < planes; z++) {
        for (long strip = 0; strip < strips; strip++)
            along_y(field, rows, z * strips + strip, ny, sign);
        for (long y = 0; y < ny; y += LANES)
            along_x(field, rows + y, z * strips, nx, sign);
    }
}

/* From field[z][column] to spectrum[column][z]. */
void forward_columns(const Block *field, Block *spectrum, long columns, long nz)
{
#pragma omp parallel for schedule(static)
    for (long first = 0; first < columns; first += BUNDLE) {
        Block lines[BUNDLE][LONGEST];
        for (long z = 0; z < nz; z++)
            for (int i = 0; i < BUNDLE; i++)
                lines[i][z] = field[z * columns + first + i];
        for (int i = 0; i < BUNDLE; i++) {
            transform(lines[i], nz, -1, NULL);
            for (long z = 0; z < nz; z++)
                spectrum[(first + i) * nz + z] = lines[i][place_of_mode(z, nz)];
        }
    }
}

/* The way back, with each mode multiplied by across[column][lane] along[z]. */
void inverse_columns(const Block *spectrum, const double *across, const double *along,
                     Block *field, long columns, long nz)
{
#pragma omp parallel for schedule(static)
    for (long first = 0; first < columns; first += BUNDLE) {
        Block lines[BUNDLE][LONGEST];
        for (int i = 0; i < BUNDLE; i++) {
            const Block *modes = spectrum + (first + i) * nz;
            const Block *next[LONGEST];
            for (long z = 0; z < nz; z++) {
                next[z] = modes + nz + z;
                EACH_LANE {
                    const double decay = across[(first + i) * LANES + l] * along[z];
                    lines[i][z].re[l] = decay * modes[z].re[l];
                    lines[i][z].im[l] = decay * modes[z].im[l];
                }
            }
            transform(lines[i], nz, 1, next);
        }
        for (long z = 0; z < nz; z++)
            for (int i = 0; i < BUNDLE; i++)
                field[z * columns + first + i] = lines[i][place_of_mode(z, nz)];
    }
}

void randomise(long seed, Block *field, const Row *rows, long nx, long ny, long first_z,
               long planes)
{
#pragma omp parallel for schedule(static)
    for (long z = 0; z < planes; z++) {
        const long first = 2 * (first_z + z) * ny * nx;
        Stream real = stream_at(seed, first, 2), imaginary = stream_at(seed, first + 1, 2);
        for (long y = 0; y < ny; y++) {
            double re[LONGEST], im[LONGEST];
            draw(&real, re, nx);
            draw(&imaginary, im, nx);
            for (long x = 0; x < nx; x += LANES) {
                Block *block = block_at(field, rows[y], (z * nx + x) / LANES);
                memcpy(block->re, re + x, sizeof block->re);
                memcpy(block->im, im + x, sizeof block->im);
            }
        }
    }
}

/* What every run needs: threads, noise, and links in natural order. */
#define REAL_BYTES 8
#define LANES 1
#include "vectors.h"

#include "../arithmetic/matrices.h"
#include "../arithmetic/noise.h"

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

/* Gives 4 * draws numbers in (-1, 1) for each site. */
void noise(long count, const int64_t *sites, long draws, long stream, long seed, double *out)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++)
        ROLLED for (long draw = 0; draw < draws; draw++) {
            const random_bits bits = philox(seed, stream, sites[i], draw);
            EACH(w, 4) out[4 * (i * draws + draw) + w] = uniform(bits.word[w]);
        }
}

/* Fills out[count][draws][re, im][lanes], where sites[count][lanes] are numbers in the lattice. */
void gaussians(long count, long lanes, const int64_t *sites, long draws, long stream, long seed,
               double *out)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++)
        ROLLED for (long draw = 0; draw < draws; draw++)
            ROLLED for (long l = 0; l < lanes; l++) {
                double *re = out + 2 * (i * draws + draw) * lanes + l;
                gaussian_pair(philox(seed, stream, sites[i * lanes + l], draw), re, re + lanes);
            }
}

void reunitarise(long count, matrix *links)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++) reunitarise_link(&links[i]);
}

/* G(t + 1) = G(t) U_t(t), from the unit matrix in every `period`-th time slice. */
void temporal_gauge(long slices, long slice_sites, long period, const matrix (*links)[4], matrix *g)
{
#pragma omp parallel
    for (long t = 0; t < slices; t++)
#pragma omp for schedule(static) nowait
        for (long i = t * slice_sites; i < (t + 1) * slice_sites; i++)
            if (t % period)
                times(&g[i], &g[i - slice_sites], &links[i - slice_sites][3]);
            else
                ELEMENTS(r, c) g[i].e[r][c] = constant(r == c);
}

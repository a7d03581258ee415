/* What every run needs: threads, noise, and links in natural order. */
#define REAL_BYTES 8
#define LANES 1
#include "vectors.h"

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

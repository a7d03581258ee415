/* Where OpenMP's threads run, and a load for all of them. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_CPUS = 8192, CHAINS = 96, STEPS = 1 << 14, WORDS = 1 << 22 };

static volatile double sink;

/* For each thread, the CPU that it is on and how many it may use. Returns the number of threads. */
int locate_threads(int most, int *cpus, int *allowed)
{
    int threads = 0;
#pragma omp parallel
    {
        cpu_set_t mask[MOST_CPUS / CPU_SETSIZE];
        const int thread = omp_get_thread_num();
#pragma omp single
        threads = omp_get_num_threads();
        if (thread < most) {
            cpus[thread] = sched_getcpu();
            allowed[thread] =
                sched_getaffinity(0, sizeof mask, mask) ? 0 : CPU_COUNT_S(sizeof mask, mask);
        }
    }
    return threads;
}

static double thread_cpu_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void multiply_add(void)
{
    volatile double fresh = 1e-4; /* or one batch's result would serve for all */
    const double rate = fresh;
    double x[CHAINS], sum = 0;
    for (int c = 0; c < CHAINS; c++)
        x[c] = 1 + c;
    for (int step = 0; step < STEPS; step++)
        for (int c = 0; c < CHAINS; c++)
            x[c] += rate * x[c];
    for (int c = 0; c < CHAINS; c++)
        sum += x[c];
    if (sum < 0)
        sink = sum;
}

/* Keeps every thread busy, and with `streams` the memory too, for half of the time. Returns the
   batches of arithmetic in a second of CPU time, which other work on the node hardly changes. */
double burn(double seconds, int streams)
{
    double batches = 0, cpu_s = 0;
    const double end = omp_get_wtime() + seconds;
#pragma omp parallel reduction(+ : batches, cpu_s)
    {
        double *words = streams ? calloc(WORDS, sizeof *words) : NULL, streaming_s = 0;
        do {
            const int computes = !words || cpu_s <= streaming_s;
            const double start = thread_cpu_s();
            if (computes)
                multiply_add();
            else
                for (int i = 0; i < WORDS; i++)
                    words[i] += i;
            *(computes ? &cpu_s : &streaming_s) += thread_cpu_s() - start;
            batches += computes;
        } while (omp_get_wtime() < end);
        if (words && words[WORDS / 2] < 0)
            sink = words[1];
        free(words);
    }
    return batches / cpu_s;
}

/* Start the OpenMP threads that later parallel regions of the same size use again. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>

/* Returns how many threads OpenMP gave. Thread t is pinned to cpus[t], unless cpus is null. */
int start_team(int threads, const int *cpus)
{
    int given = 0;
    omp_set_dynamic(0);
#pragma omp parallel num_threads(threads) reduction(+ : given)
    {
        given++;
        if (cpus) {
            int cpu = cpus[omp_get_thread_num()];
            cpu_set_t *set = CPU_ALLOC(cpu + 1);
            size_t size = CPU_ALLOC_SIZE(cpu + 1);
            CPU_ZERO_S(size, set);
            CPU_SET_S(cpu, size, set);
            sched_setaffinity(0, size, set); /* where a sandbox refuses, the thread floats */
            CPU_FREE(set);
        }
    }
    return given;
}

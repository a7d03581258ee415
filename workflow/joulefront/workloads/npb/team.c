/* The OpenMP threads that all the kernels share. */
#include <omp.h>

void use_threads(long wanted, long *given)
{
    omp_set_dynamic(0);
    omp_set_num_threads(wanted);
#pragma omp parallel
#pragma omp single
    *given = omp_get_num_threads();
}

/* Linux puts a page on the memory node of the thread that first writes to it. */
void touch(char *memory, long bytes)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < bytes; i += 4096)
        memory[i] = 0;
}

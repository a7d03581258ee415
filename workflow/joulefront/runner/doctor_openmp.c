/* Prints how many threads ran in a team of two: 1 when built without OpenMP. */
#include <stdio.h>

int main(void) {
    int threads = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(2) reduction(+ : threads)
#endif
    threads += 1;
    printf("%d\n", threads);
    return 0;
}

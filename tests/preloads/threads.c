/* Threads of both kinds, and MPI if WITH_MPI is defined. An argument names a bug to commit. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#ifdef OWN_OPTIONS
const char *__asan_default_options(void) { return "detect_leaks=0"; }
#endif

static int shared;

static void *work(void *is_racing) {
    if (is_racing) shared++;
#pragma omp critical
    for (volatile int i = 0; i < 1000000; i++) continue;
    return NULL;
}

int main(int argc, char **argv) {
    const char *bug = argc > 1 ? argv[1] : "";
    int ranks = 1;
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
#endif
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, strstr(bug, "race"));
    if (strstr(bug, "race")) shared++;
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    printf("ranks = %d\n", ranks);
    fflush(stdout);
    if (strstr(bug, "overflow")) ((volatile char *)malloc(argc))[argc] = 0;
    if (strstr(bug, "race")) _exit(0);
    return 0;
}

/* Code that uses MPI and OpenMP only if they are loaded. It is built as a program or a plugin. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int MPI_Init(int *, char ***), MPI_Finalize(void), PMPI_Barrier();
__attribute__((weak)) void GOMP_barrier(void);
int (*in_a_table)() = PMPI_Barrier;

int main(void) {
    int (*init)(int *, char ***) = dlsym(RTLD_DEFAULT, "MPI_Init");
    printf("weak %d %d %d, ", !!MPI_Init, !!in_a_table, !!GOMP_barrier);
    printf("dlsym %d %d\n", !!init, !!dlsym(RTLD_DEFAULT, "MPI_Allreduce"));
    fflush(stdout);
    return MPI_Init ? init(NULL, NULL) || MPI_Finalize() : 0;
}

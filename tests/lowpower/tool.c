/* Another PMPI tool, which counts barriers. */
#include <mpi.h>
#include <stdio.h>

static int started, barriers;

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    started++;
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void) {
    printf("tool %d %d\n", started, barriers);
    return PMPI_Finalize();
}

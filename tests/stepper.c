/* stepper STEP_MS STEPS [FILE]: an MPI program that prints its steps and never flushes.
 * It computes for a second before the first, and sleeps in each. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FILE *log = rank ? NULL : argc > 3 ? fopen(argv[3], "w") : stdout;
    const double first = MPI_Wtime() + 1;
    while (MPI_Wtime() < first) {}
    for (long step = 1; step <= atol(argv[2]); step++) {
        const double left = first + step * atof(argv[1]) / 1e3 - MPI_Wtime();
        if (left > 0) usleep(1e6 * left);
        if (log) fprintf(log, "step %ld\n", step);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (log) fputs("DONE\n", log);
    return MPI_Finalize();
}

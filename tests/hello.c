#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int one = 1, ranks, rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!rank) printf("ranks = %d\n", ranks);
    return MPI_Finalize();
}

/* Notes its start and end in the file $KILLS_LOG, under a token that it prints too. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static void note(const char *event, long token) {
    FILE *log = fopen(getenv("KILLS_LOG"), "a");
    fprintf(log, "%s %ld\n", event, token);
    fclose(log);
}

int main(int argc, char **argv) {
    const int uses_mpi = !strcmp(argv[1], "mpi");
    int rank = 0;
    if (uses_mpi) {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    struct timeval now;
    gettimeofday(&now, NULL);
    const long token = now.tv_sec % 1000000 * 1000000 + now.tv_usec;
    if (!rank) note(getenv("JOULEFRONT_THREADS") ? "profile" : argv[1], token);
    usleep(200000);
    if (uses_mpi) MPI_Finalize();
    if (rank) return 0;
    printf("token %ld\n", token);
    note("end", token);
}

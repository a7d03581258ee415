/*   mix random SEED STEPS THREADS COPIES    a digest of all results of random operations
 *   mix each PATIENCE_MS [FILE]             for each operation, whether the early rank rested
 *   mix die HOW FILE                        rank 1 dies while it waits with FILE changed
 *   mix errors                              what calls that fail return
 *
 * COPIES communicators are used and kept first, to use up the library's counters. */
#define _GNU_SOURCE
#include "operations.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank, size;

static struct step new_step(void) {
    const size_t room = MOST_RANKS * MOST_ITEMS * sizeof(double);
    return (struct step){.out = malloc(room), .in = malloc(room)};
}

/* Magnitudes differ widely, so that the order of a sum shows in its bits. */
static void prepare(struct step *s, MPI_Comm comm, int n, int sparse, unsigned *own_seed) {
    s->comm = comm, s->n = n;
    MPI_Comm_rank(comm, &s->rank);
    MPI_Comm_size(comm, &s->size);
    s->odd = s->rank % 2;
    s->peer = (s->rank ^ 1) < s->size ? s->rank ^ 1 : MPI_PROC_NULL;
    for (int r = 0; r < s->size; r++) s->counts[r] = sparse && r % 2 ? 0 : n, s->at[r] = r * n;
    for (int i = 0; i < (s->size + 1) * n; i++) {
        const int number = rand_r(own_seed);
        s->in[i] = -(s->out[i] = number / 3.0 / (1 << number % 30));
    }
}

struct worker {
    unsigned seed;
    int steps;
    MPI_Comm comms[3];
    uint64_t digest;
};

static void *work(void *argument) {
    struct worker *w = argument;
    struct step s = new_step();
    unsigned own_seed = w->seed * 100 + rank;
    const int lengths[] = {1, 1, 5, 5, 700, 700, 3000, MOST_ITEMS / 2};
    for (int step = 0; step < w->steps; step++) {
        /* Sums are drawn often: some MPIs change their method after a few on a communicator. */
        const int drawn = rand_r(&w->seed) % (OPERATION_COUNT + 12);
        void (*run)(struct step *) =
            drawn < OPERATION_COUNT ? OPERATIONS[drawn].run : drawn % 2 ? Reduce : Allreduce;
        const int comm = rand_r(&w->seed) % 3, n = lengths[rand_r(&w->seed) % 8];
        prepare(&s, w->comms[comm], n, rand_r(&w->seed) % 2, &own_seed);
        s.root = rand_r(&w->seed) % s.size;
        s.in_place = rand_r(&w->seed) % 2;
        if (rand_r(&own_seed) % 5 == 0) usleep(rand_r(&own_seed) % 1500);
        run(&s);
        if (run != Reduce || s.rank == s.root) digest(&s, s.in, s.size * n * sizeof *s.in);
    }
    w->digest = s.digest;
    return NULL;
}

static void at_random(unsigned seed, int steps, int threads, int copies) {
    for (MPI_Comm copy; copies--;) MPI_Comm_dup(WORLD, &copy), MPI_Barrier(copy);
    struct worker workers[threads];
    pthread_t ids[threads];
    for (struct worker *w = workers; w < workers + threads; w++) {
        *w = (struct worker){.seed = seed++, .steps = steps, .comms = {WORLD}};
        if (w > workers) MPI_Comm_dup(WORLD, &w->comms[0]);
        MPI_Comm_split(WORLD, rank % 2, rank, &w->comms[1]);
        MPI_Comm_split(WORLD, rank == 1, -rank, &w->comms[2]);
    }
    for (int i = 1; i < threads; i++) pthread_create(&ids[i], NULL, work, &workers[i]);
    work(workers);
    uint64_t own = workers->digest, all[MOST_RANKS];
    for (int i = 1; i < threads; i++) pthread_join(ids[i], NULL), own += workers[i].digest;
    MPI_Gather(&own, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, 0, WORLD);
    for (int r = 0; !rank && r < size; r++) printf("%016llx\n", (unsigned long long)all[r]);
}

static long number_in(const char *path) {
    long number = 0;
    FILE *file = fopen(path, "r");
    if (fscanf(file, "%ld", &number) != 1) number = 0;
    fclose(file);
    return number;
}

static int is_asleep(long pid) {
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    FILE *file = fopen(path, "r");
    const int asleep = fgets(line, sizeof line, file) && strstr(line, ") S ");
    fclose(file);
    return asleep;
}

/* Rank 0 returns once rank 1 sleeps, or has lowered the number in `file`. No clock decides. */
static int sees_rest(int patience_ms, const char *file) {
    long news[] = {getpid(), rank && file ? number_in(file) : 0};
    if (rank) return MPI_Send(news, 2, MPI_LONG, 0, 1, WORLD);
    MPI_Recv(news, 2, MPI_LONG, 1, 1, WORLD, MPI_STATUS_IGNORE);
    for (; patience_ms--; usleep(1000)) {
        const long number = file ? number_in(file) : 0;
        if (file ? number && number < news[1] : is_asleep(news[0])) return 1;
    }
    return 0;
}

static void each(int patience_ms, const char *file) {
    struct step s = new_step();
    unsigned seed = 1;
    const long usual = file ? number_in(file) : 0;
    for (const struct operation *op = OPERATIONS; op < OPERATIONS + OPERATION_COUNT; op++) {
        if (op->root == NEVER) continue;
        prepare(&s, WORLD, op->run == Send ? MOST_ITEMS : 5, 0, &seed);
        s.root = op->root;
        MPI_Barrier(WORLD);
        const int rested = sees_rest(patience_ms, file);
        op->run(&s);
        if (!rank) printf("%s %s\n", op->name, rested ? "rested" : "spun");
        if (rank && file && number_in(file) != usual) printf("%s stayed slow\n", op->name);
    }
}

static void leave(int signal) { exit(signal); }

/* HOW is a signal's number; SIGUSR1 makes rank 1 call exit(). */
static void die(int signal_number, const char *file) {
    long pid = getpid();
    signal(SIGUSR1, leave);
    MPI_Bcast(&pid, 1, MPI_LONG, 1, WORLD);
    if (sees_rest(20000, file) && !rank) {
        printf("lowered %ld\n", pid), fflush(stdout);
        kill(pid, signal_number);
        sleep(60);
    }
    MPI_Barrier(WORLD);
}

static void report(const char *name, int error) {
    int class;
    MPI_Error_class(error, &class);
    if (rank) printf("%s %d\n", name, class);
}

static void errors(void) {
    MPI_Comm comm;
    MPI_Status status;
    int data[2] = {0}, in;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
#ifdef I_MPI_VERSION /* it gives the errors of any request to the world's handler */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
#endif
    report("rank", MPI_Send(data, 1, MPI_INT, size, 0, comm));
    report("root", MPI_Bcast(data, 1, MPI_INT, size, comm));
    report("count", MPI_Recv(data, -1, MPI_INT, 0, 0, comm, &status));
    report("half", MPI_Sendrecv(data, 1, MPI_INT, size, 0, &in, 1, MPI_INT, 0, 0, comm, &status));
    report("truncated", rank ? MPI_Recv(data, 1, MPI_INT, 0, 0, comm, &status)
                             : MPI_Send(data, 2, MPI_INT, 1, 0, comm));
    report("both",
           MPI_Sendrecv(data, 2, MPI_INT, !rank, 0, &in, 1, MPI_INT, !rank, 0, comm, &status));
    report("afterwards", MPI_Barrier(comm));
}

int main(int argc, char **argv) {
    const int random = !strcmp(argv[1], "random"), threads = random ? atoi(argv[4]) : 1;
    int level = threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, room = 64 << 20;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Buffer_attach(malloc(room), room);
    if (random) at_random(atoi(argv[2]), atoi(argv[3]), threads, atoi(argv[5]));
    if (!strcmp(argv[1], "each")) each(atoi(argv[2]), argv[3]);
    if (!strcmp(argv[1], "die")) die(atoi(argv[2]), argv[3]);
    if (!strcmp(argv[1], "errors")) errors();
    return MPI_Finalize();
}

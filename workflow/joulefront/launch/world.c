/* Preloaded into each rank: after MPI_Init, note the size of MPI_COMM_WORLD and the rank.
 *
 * A launcher of one MPI starts a program of another as separate one-rank jobs, and all exit 0.
 * Only the library itself can tell. This file needs no mpi.h, so it serves every MPI. With serial
 * stubs, or an MPI that it does not know, it only passes the call on. */
#include "preload.h"

static const uintptr_t MPICH_COMM_WORLD = 0x44000000, STANDARD_ABI_COMM_WORLD = 0x101;

/* The handle of the world, or 0 for an MPI that we do not know. */
static uintptr_t world_handle(void *mpi) {
    void *open_mpi = dlsym(mpi, "ompi_mpi_comm_world");
    /* The program's own copy of Open MPI's object is the live one, where it has a copy. */
    if (open_mpi) return (uintptr_t)(dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") ?: open_mpi);
    int major = 0, minor = 0;
    int (*abi_version)(int *, int *) = dlsym(mpi, "PMPI_Abi_get_version");
    if (abi_version && !abi_version(&major, &minor) && major > 0) return STANDARD_ABI_COMM_WORLD;
    return dlsym(mpi, "MPIR_Dup_fn") ? MPICH_COMM_WORLD : 0;
}

/* A rank's script may also run a tool that starts MPI by itself, so the largest world counts. */
static void write_world(const char *path, int size, int rank) {
    int earlier = 0;
    FILE *file = fopen(path, "re");
    if (file) {
        if (fscanf(file, "%d", &earlier) != 1) earlier = 0;
        fclose(file);
    }
    if (size <= earlier || !(file = fopen(path, "we"))) return;
    fprintf(file, "%d %d\n", size, rank);
    fclose(file);
}

static void note_world(const void *caller) {
    const char *path = getenv("JOULEFRONT_WORLD");
    int (*initialized)(int *) = next_definition("PMPI_Initialized", caller);
    void *mpi = path && initialized ? library_at(initialized) : NULL;
    if (!mpi) return;
    int (*comm_size)(uintptr_t, int *) = dlsym(mpi, "PMPI_Comm_size");
    int (*comm_rank)(uintptr_t, int *) = dlsym(mpi, "PMPI_Comm_rank");
    int (*finalized)(int *) = dlsym(mpi, "PMPI_Finalized");
    const uintptr_t world = world_handle(mpi);
    dlerror();
    if (!comm_size || !comm_rank || !finalized || !world) return;
    /* If a stub answered the call, the MPI that is also loaded may not be running. */
    int has_started, has_ended, size, rank;
    if (initialized(&has_started) || finalized(&has_ended) || !has_started || has_ended) return;
    if (!comm_size(world, &size) && !comm_rank(world, &rank)) write_world(path, size, rank);
}

#define WRAP(name, parameters, arguments)                                       \
    INTERPOSE(name, parameters) {                                               \
        const void *outer = joulefront_caller, *caller = PROGRAMS_ADDRESS;      \
        int(*init) parameters = required(next_definition(#name, caller), #name); \
        joulefront_caller = caller;                                             \
        const int error = init arguments;                                       \
        joulefront_caller = outer;                                              \
        if (!error) note_world(caller);                                         \
        return error;                                                           \
    }

#define WRAP_BOTH_FORMS(prefix)                                                        \
    WRAP(prefix##_Init, (int *argc, char ***argv), (argc, argv))                       \
    WRAP(prefix##_Init_thread, (int *argc, char ***argv, int level, int *provided),    \
         (argc, argv, level, provided))

WRAP_BOTH_FORMS(MPI)
WRAP_BOTH_FORMS(PMPI) /* which Open MPI's Fortran bindings call */

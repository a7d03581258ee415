/* What a rank leaves behind: its profile, or word that nothing was intercepted. */

static struct {
    pid_t pid;
    bool is_starting; /* MPI_Init has not returned yet */
    nanoseconds wall, cpu;
} began;

static struct tally sum_over_threads(int id) {
    struct tally sum = {0};
    for (const struct thread *thread = threads; thread; thread = thread->next) {
        const struct tally *tally = &thread->tallies[id];
        if (!tally->count) continue;
        sum = (struct tally){tally->name, tally->kind, sum.count + tally->count,
                             sum.bytes + tally->bytes, sum.time + tally->time};
    }
    return sum;
}

/* Whole numbers only: the program may have set a locale with a decimal comma. */
static void print_profile(FILE *file, const char *host, bool finalized) {
    nanoseconds asleep = 0, slowed = 0;
    int thread_count = 0;
    for (const struct thread *thread = threads; thread; thread = thread->next) {
        asleep += thread->asleep;
        slowed += thread->slowed;
        thread_count++;
    }
    fprintf(file,
            "{\"rank\":%d,\"ranks\":%d,\"host\":\"%s\",\"policy\":\"%s\",\"finalized\":%s,"
            "\"threads\":%d,\"wall_ns\":%" PRId64 ",\"cpu_ns\":%" PRId64 ",\"asleep_ns\":%" PRId64
            ",\"slowed_ns\":%" PRId64 ",\"calls\":[",
            world.rank, world.size, host, POLICY_NAMES[policy], finalized ? "true" : "false",
            thread_count, now() - began.wall, read_clock(CLOCK_PROCESS_CPUTIME_ID) - began.cpu,
            asleep, slowed);
    const char *const kinds[] = {"blocks", "posts", "polls"};
    for (int id = 0, printed = 0; id < MOST_CALLS; id++) {
        const struct tally sum = sum_over_threads(id);
        if (sum.count)
            fprintf(file, "%s[\"%s\",\"%s\",%" PRIu64 ",%" PRId64 ",%" PRIu64 "]",
                    printed++ ? "," : "", sum.name, kinds[sum.kind], sum.count, sum.time,
                    sum.bytes);
    }
    fputs("]}\n", file);
}

static void write_profile(bool finalized) {
    const char *folder = getenv("JOULEFRONT_WAIT_PROFILE");
    if (!folder || !*folder) return;
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX], scratch[PATH_MAX + 8];
    gethostname(host, HOST_NAME_MAX);
    snprintf(path, sizeof path, "%s/%s.%d.%d.waits", folder, host, getpid(), world.rank);
    snprintf(scratch, sizeof scratch, "%s.new", path);
    FILE *file = fopen(scratch, "we");
    if (file) print_profile(file, host, finalized);
    if (!file || fclose(file) || rename(scratch, path))
        SAY("rank %d cannot write its profile to %s: %m", world.rank, folder);
}

/* `joulefront lowpower` leaves an empty file open in the process that it becomes. Any descendant
 * that starts MPI writes to it, so that a script is not blamed for what its child did. */
static struct {
    pid_t pid;
    int file, errors;
} witness;

__attribute__((constructor)) static void find_witness(void) {
    const char *text = getenv("JOULEFRONT_WAIT_WITNESS");
    if (text && sscanf(text, "%d %d", &witness.pid, &witness.file) == 2 && witness.pid == getpid())
        witness.errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 100); /* some programs close it */
}

static int open_witness(void) {
    char path[64], name[64] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", witness.pid, witness.file);
    const bool ours = readlink(path, name, sizeof name - 1) > 0 && strstr(name, "memfd:joulefront");
    return ours ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

static void tell_witness(void) {
    const int file = open_witness();
    if (file >= 0 && !ftruncate(file, 1)) close(file);
}

static void say_if_unseen(void) {
    if (began.pid || witness.pid != getpid()) return;
    const int file = open_witness();
    if (file >= 0 && !lseek(file, 0, SEEK_END))
        dprintf(witness.errors,
                "joulefront: nothing was intercepted: %s never called MPI_Init of a shared MPI "
                "library\n", program_invocation_name);
}

static void (*next_exit)(int); /* a sanitizer sets the exit status there */

__attribute__((constructor)) static void find_next_exit(void) {
    next_exit = dlsym(RTLD_NEXT, "_exit");
}

/* Some shells leave this way, which runs no destructor. */
void _exit(int status) {
    say_if_unseen();
    if (next_exit) next_exit(status);
    for (;;) syscall(SYS_exit_group, status);
}

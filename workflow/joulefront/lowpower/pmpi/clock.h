/* The dvfs policy's hold on cpufreq.
 *
 * Three things put a clock back: the call that lowered it; a guardian process, if the rank dies;
 * and, if both are killed, a record in the form that joulefront's cpu_mhz knob keeps. */

#define CPU_FOLDER "%s/devices/system/cpu"

struct setting {
    char file[PATH_MAX];
    long usual, lowest;
    atomic_bool lowered;
};

static struct {
    const char *sysfs;
    char record[PATH_MAX];
    struct setting *settings; /* by the first CPU of their policy; the guardian sees them too */
    struct setting **of_cpu;
    _Atomic int *used;
    int lock;
    pid_t guardian;
} clocks;

static bool write_number(const char *path, long value) {
    char text[24], *digit = text + sizeof text;
    *--digit = '\n';
    do *--digit = '0' + value % 10;
    while (value /= 10);
    const ssize_t length = text + sizeof text - digit;
    const int file = open(path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) return false;
    const bool written = write(file, digit, length) == length;
    return !close(file) && written;
}

static bool read_text(const char *path, char *text, size_t size) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    if (file >= 0) close(file);
    text[MAX(length, 0)] = 0;
    text[strcspn(text, "\n")] = 0;
    return *text;
}

static void restore_clock(struct setting *setting) {
    if (!write_number(setting->file, setting->usual))
        ABORT("dvfs cannot restore %s to %ld: %m", setting->file, setting->usual);
    setting->lowered = false;
}

/* NULL if this CPU is not ours to slow, or another thread has done so. */
static struct setting *lower_clock(int cpu) {
    struct setting *setting = cpu >= 0 && cpu < MOST_CPUS ? clocks.of_cpu[cpu] : NULL;
    if (!setting || atomic_exchange(&setting->lowered, true)) return NULL;
    if (!write_number(setting->file, setting->lowest))
        ABORT("dvfs cannot write %s: %m", setting->file);
    return setting;
}

static void restore_all_clocks(void) {
    for (struct setting *each = clocks.settings; each < clocks.settings + *clocks.used; each++)
        if (each->lowered) write_number(each->file, each->usual);
}

static void *shared_with_guardian(size_t size) {
    const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) QUIT("dvfs cannot map memory: %m");
    return memory;
}

/* Before MPI_Init, after which some networks forbid a fork. A clone that sends no signal is
 * invisible to the program's wait(). It keeps standard error, so the launcher waits for it. */
static void start_guardian(void) {
    clocks.settings = shared_with_guardian(MOST_CPUS * sizeof *clocks.settings);
    clocks.used = shared_with_guardian(sizeof *clocks.used);
    int life[2];
    sigset_t all, programs;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &programs);
    if (pipe2(life, O_CLOEXEC) || (clocks.guardian = syscall(SYS_clone, 0, 0, 0, 0, 0)) < 0)
        QUIT("dvfs cannot start the process that guards the clock: %m");
    if (!clocks.guardian) {
        setsid();
        /* Hydra ends a job only if a dead rank's connection closes with it. */
        dup2(life[0], STDIN_FILENO);
        close(STDOUT_FILENO);
        for (int file = STDERR_FILENO + 1; file <= MAX(life[1], 1023); file++) close(file);
        for (char byte; read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR;) continue;
        restore_all_clocks();
        syscall(SYS_exit, 0);
    }
    pthread_sigmask(SIG_SETMASK, &programs, NULL);
    close(life[0]);
}

static void stop_guardian(void) {
    kill(clocks.guardian, SIGKILL);
    waitpid(clocks.guardian, NULL, __WALL);
    clocks.guardian = 0;
}

static void cpufreq_path(char *path, int cpu, const char *name) {
    snprintf(path, PATH_MAX, CPU_FOLDER "/cpu%d/cpufreq/%s", clocks.sysfs, cpu, name);
}

static char *cpufreq_text(int cpu, const char *name) {
    static char text[8 * MOST_CPUS];
    char path[PATH_MAX];
    cpufreq_path(path, cpu, name);
    if (!read_text(path, text, sizeof text))
        ABORT("dvfs cannot read %s: no cpufreq driver, as in a virtual machine? "
              "The policy lowpower needs none", path);
    return text;
}

static void read_setting(int cpu, struct setting *setting) {
    const bool by_hand = !strcmp(cpufreq_text(cpu, "scaling_governor"), "userspace");
    const char *name = by_hand ? "scaling_setspeed" : "scaling_max_freq";
    cpufreq_path(setting->file, cpu, name);
    setting->usual = atol(cpufreq_text(cpu, name));
    setting->lowest = atol(cpufreq_text(cpu, "scaling_min_freq"));
    if (setting->lowest <= 0 || setting->lowest >= setting->usual)
        ABORT("dvfs cannot lower CPU %d: its clock is held at %ld kHz", cpu, setting->usual);
    const char *refusal = getenv("JOULEFRONT_WAIT_REFUSAL");
    if (refusal) ABORT("dvfs cannot have the clock: %s", refusal);
    /* While turbo is off, the limit that shows is no request, and must not become one. */
    if (getenv("JOULEFRONT_WAIT_NO_CEILING")) setting->usual = INT_MAX;
    const int file = open(setting->file, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        ABORT("dvfs may not write %s: %m. `joulefront doctor` gives the line for an "
              "administrator; the policy lowpower needs no permission", setting->file);
    close(file);
}

/* The caller holds the lock, so the record's owner is dead. */
static void restore_leftovers(FILE *record, int depth) {
    char path[PATH_MAX];
    long before;
    _Static_assert(PATH_MAX > 4095, "the width below");
    if (depth ? fscanf(record, " ,") : fscanf(record, "%*[^[][")) return;
    if (fscanf(record, " [\"%4095[^\"]\", %ld, %*d]", path, &before) != 2) return;
    /* A lower limit may at no time pass the upper, so the last change is undone first. */
    restore_leftovers(record, depth + 1);
    if (!write_number(path, before))
        ABORT("an earlier run left %s changed, and it cannot be restored: %m", path);
}

static void take_over_record(void) {
    FILE *record = fopen(clocks.record, "re");
    struct stat status;
    if (!record) return;
    /* A container's glibc may be too old to have fstat as a function. */
    if (syscall(SYS_fstat, fileno(record), &status) || status.st_uid != geteuid())
        ABORT("another user's run left the clock changed: see %s", clocks.record);
    restore_leftovers(record, 0);
    fclose(record);
}

static void write_record(void) {
    char scratch[PATH_MAX + 8];
    snprintf(scratch, sizeof scratch, "%s.new", clocks.record);
    FILE *record = fopen(scratch, "we");
    if (!record) ABORT("dvfs cannot write %s: %m", scratch);
    fprintf(record, "{\"changes\": [");
    for (int cpu = 0, written = 0; cpu < MOST_CPUS; cpu++) {
        if (!has_cpu(&node.all_cpus, cpu)) continue;
        struct setting setting;
        read_setting(cpu, &setting);
        fprintf(record, "%s[\"%s\", %ld, %ld]", written++ ? ", " : "", setting.file,
                setting.usual, setting.lowest);
    }
    fprintf(record, "], \"knob\": \"cpu_mhz\", \"sysfs\": \"%s\"}", clocks.sysfs);
    if (fclose(record) || rename(scratch, clocks.record))
        ABORT("dvfs cannot write %s: %m", clocks.record);
}

static void hold_node_clocks(void) {
    const char *folder = getenv("JOULEFRONT_WAIT_RECORDS");
    const char *ending = getenv("JOULEFRONT_WAIT_RECORD_ENDING");
    if (!folder || !ending) ABORT("dvfs must be started by `joulefront lowpower` or a study");
    char boot[HOST_NAME_MAX + 1] = "", cpus[PATH_MAX];
    if (!read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot))
        gethostname(boot, HOST_NAME_MAX);
    snprintf(clocks.record, PATH_MAX, "%s/%s.%s", folder, boot, ending);
    snprintf(cpus, sizeof cpus, CPU_FOLDER, clocks.sysfs);
    if ((clocks.lock = open(cpus, O_RDONLY | O_CLOEXEC)) < 0)
        ABORT("dvfs cannot open %s: %m", cpus);
    if (flock(clocks.lock, LOCK_EX | LOCK_NB))
        ABORT("dvfs cannot have the clock: another job on this node, or the cpu_mhz knob, has it");
    take_over_record();
    write_record();
}

static void claim_policy(int cpu) {
    struct setting *setting = &clocks.settings[*clocks.used];
    read_setting(cpu, setting);
    ++*clocks.used;
    clocks.of_cpu[cpu] = setting;
    char *text = cpufreq_text(cpu, "affected_cpus"), *end;
    for (long other; other = strtol(text, &end, 10), end != text; text = end) {
        if (!has_cpu(&node.own_cpus, other))
            ABORT("dvfs would slow other work: CPU %d shares its clock with CPU %ld, which is "
                  "not rank %d's", cpu, other, world.rank);
        clocks.of_cpu[other] = setting;
    }
}

static void hold_clocks(void) {
    clocks.sysfs = getenv("JOULEFRONT_WAIT_SYSFS") ?: "/sys";
    if (!node.rank) {
        hold_node_clocks();
        if (node.cpus_overlap) {
            unlink(clocks.record);
            ABORT("dvfs would slow working ranks, since ranks share CPUs: bind each to its own");
        }
    }
    REAL(Barrier)(node.comm);
    clocks.of_cpu = zeroed(MOST_CPUS, sizeof *clocks.of_cpu);
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        if (has_cpu(&node.own_cpus, cpu) && !clocks.of_cpu[cpu]) claim_policy(cpu);
}

static void release_clocks(void) {
    stop_guardian();
    REAL(Barrier)(node.comm);
    if (node.rank) return;
    unlink(clocks.record);
    close(clocks.lock);
}

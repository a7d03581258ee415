/* Run a command, time it, and leave none of its processes behind.
 *
 *   supervisor launch RECORD COMMAND...          around a whole launch
 *   supervisor rank FOLDER LIBRARY COMMAND...    around each rank; LIBRARY may be empty
 *
 * It adopts orphans, so a process that leaves its session is still found, and it is told when its
 * parent dies, so even `kill -9` of the runner ends the launch. It writes one JSON record, and on
 * request a trace of the command's files (see file_trace.h) to RECORD.files, or beside the
 * rank's record.
 *
 * With JOULEFRONT_STOPPABLE, a rank's supervisor leaves a file NAME.running, and can be told to
 * stop its rank. It then stays until the launcher ends it, because a launcher that sees one rank
 * go kills the others before they have written their records. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "counters.h"
#include "file_trace.h"
#include "terminal.h"

enum { GRACE_SECONDS = 3, LINGER_SECONDS = 20, MAX_CPUS = 16384 };
#define SURVIVORS_SECONDS 0.25
#define PARENT_DIED SIGRTMIN
#define STOP_RANK SIGURG /* which any other process ignores */

static int lingers;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* An MPI program that has no launcher starts one of these, which outlives it for a moment. */
static const char MPI_DAEMONS[] = "(orted)(prted)(prte)(mpiexec)(mpiexec.hydra)(hydra_pmi_proxy)";

static int is_child(const char *pid, int with_daemons) {
    char path[300], line[512];
    snprintf(path, sizeof path, "/proc/%s/stat", pid);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    line[fread(line, 1, sizeof line - 1, file)] = 0;
    fclose(file);
    char *name = strchr(line, '('), *name_end = strrchr(line, ')');
    int parent = 0;
    if (!name || !name_end || sscanf(name_end, ") %*c %d", &parent) != 1) return 0;
    name_end[1] = 0;
    return parent == getpid() && (with_daemons || !strstr(MPI_DAEMONS, name));
}

/* Only our own children are signalled: their ids cannot be reused until we reap them. */
static int signal_children(int signal, int with_daemons) {
    int signalled = 0;
    DIR *proc = opendir("/proc");
    if (!proc) return 0;
    for (struct dirent *entry; (entry = readdir(proc));) {
        const pid_t pid = atoi(entry->d_name);
        if (pid > 0 && is_child(entry->d_name, with_daemons)) signalled += !kill(pid, signal);
    }
    closedir(proc);
    return signalled;
}

static int has_children(void) {
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) {}
    return !reaped;
}

/* What the command left running gets a moment to end, as `> >(tee log)` needs, and that time
 * counts as the command's. Returns whether anything still runs. */
static int await_survivors(double *end) {
    const double last_moment = *end + SURVIVORS_SECONDS;
    while (has_children() && signal_children(0, 0)) {
        if (*end > last_moment) return 1;
        usleep(1000);
        *end = now(CLOCK_MONOTONIC);
    }
    return 0;
}

/* Each child that dies hands its own children to us, so this walks the whole tree. */
static void end_survivors(void) {
    while (has_children() && signal_children(SIGKILL, 1)) waitpid(-1, NULL, 0);
}

/* Wait for the child. Signals are passed on; one that asks to stop is SIGKILL after a while.
 * It counts as an interruption unless it is a script's `kill 0`, which tidies up at its end. */
static int await_child(pid_t child, pid_t parent, const sigset_t *signals, int *interrupted) {
    for (int stopping = 0, status;;) {
        siginfo_t sent;
        int signal = sigwaitinfo(signals, &sent);
        /* The notice also comes when just the thread that started us ends. */
        if (signal == PARENT_DIED) signal = getppid() == parent ? SIGCHLD : SIGTERM;
        const int is_planned = signal == STOP_RANK;
        if (is_planned) signal = SIGTERM;
        if (signal == SIGTERM) lingers = is_planned;
        if (signal == SIGALRM) {
            kill(child, SIGKILL);
        } else if (signal == SIGUSR1 || signal == SIGUSR2) {
            kill(child, signal);
        } else if (signal > 0 && signal != SIGCHLD && !stopping++) {
            *interrupted = is_planned || getpgid(sent.si_pid) != getpgrp();
            kill(child, signal);
            kill(child, SIGCONT); /* the profiler may have paused it */
            alarm(GRACE_SECONDS);
        }
        for (pid_t reaped; (reaped = waitpid(-1, &status, WNOHANG)) > 0;)
            if (reaped == child) return status;
    }
}

static void linger(void) {
    sigset_t endings;
    sigemptyset(&endings);
    const int each[] = {SIGTERM, SIGINT, SIGHUP, PARENT_DIED};
    for (size_t i = 0; i < sizeof each / sizeof *each; i++) sigaddset(&endings, each[i]);
    sigtimedwait(&endings, NULL, &(struct timespec){.tv_sec = LINGER_SECONDS});
}

static void print_cpus(FILE *file) {
    cpu_set_t *cpus = CPU_ALLOC(MAX_CPUS);
    const size_t size = CPU_ALLOC_SIZE(MAX_CPUS);
    if (cpus && !sched_getaffinity(0, size, cpus))
        for (int cpu = 0, printed = 0; cpu < MAX_CPUS; cpu++)
            if (CPU_ISSET_S(cpu, size, cpus)) fprintf(file, printed++ ? ",%d" : "%d", cpu);
    CPU_FREE(cpus);
}

static void set_path(const char *variable, const char *stem, const char *suffix) {
    char *value;
    if (asprintf(&value, "%s%s", stem, suffix) > 0) setenv(variable, value, 1);
}

/* Variables that differ from node to node wait in FOLDER/HOST@all.env, one NAME=VALUE a line. */
static void read_variables(const char *folder, const char *host) {
    char *path, *line = NULL;
    FILE *file = asprintf(&path, "%s/%s@all.env", folder, host) > 0 ? fopen(path, "r") : NULL;
    if (!file) return;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        putenv(strndup(line, strcspn(line, "\n")));
    fclose(file);
}

/* Slurm's id of this step, such as 1234.5; empty outside one. */
static void print_step(FILE *file) {
    const char *job = getenv("SLURM_JOB_ID"), *step = getenv("SLURM_STEP_ID");
    if (job && step) fprintf(file, "%ld.%ld", atol(job), atol(step));
}

/* The GPUs that the rank was given. A cgroup renumbers CUDA's list, so Slurm's comes first. */
static void print_gpus(FILE *file) {
    const char *list = getenv("SLURM_STEP_GPUS");
    if (!list) list = getenv("CUDA_VISIBLE_DEVICES");
    for (; list && *list; list++)
        if (*list > ' ' && *list <= '~' && !strchr("\"\\", *list)) fputc(*list, file);
}

static void prepare_rank(const char *stem, const char *library) {
    set_path("JOULEFRONT_MARKS", stem, ".marks");
    if (getenv("JOULEFRONT_COUNTERS")) set_path("JOULEFRONT_THREADS", stem, ".threads");
    if (!*library) return;
    set_path("JOULEFRONT_WORLD", stem, ".world");
    /* LD_PRELOAD cannot hold a path with a space or colon; an open descriptor has a plain name. */
    char plain[64], *list;
    if (strpbrk(library, " :")) {
        snprintf(plain, sizeof plain, "/proc/%d/fd/%d", getpid(), open(library, O_RDONLY));
        library = plain;
    }
    const char *others = getenv("LD_PRELOAD");
    if (asprintf(&list, "%s%s%s", library, others ? ":" : "", others ? others : "") > 0)
        setenv("LD_PRELOAD", list, 1);
}

int main(int argc, char **argv) {
    const int is_rank = argc > 1 && !strcmp(argv[1], "rank");
    if (argc < 4 + is_rank) return 2;
    char **command = argv + 3 + is_rank, host[HOST_NAME_MAX + 1] = "", *path = argv[2];
    char *stem = path;
    gethostname(host, HOST_NAME_MAX);
    if (is_rank) {
        if (asprintf(&stem, "%s/%s@%d", argv[2], host, getpid()) < 0) return 1;
        if (asprintf(&path, "%s.rank", stem) < 0) return 1;
        read_variables(argv[2], host);
        prepare_rank(stem, argv[3]);
    }

    sigset_t signals, original;
    sigemptyset(&signals);
    const int handled[] = {SIGCHLD, SIGTERM, SIGINT,  SIGHUP,     SIGQUIT,
                           SIGALRM, SIGUSR1, SIGUSR2, PARENT_DIED};
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++) sigaddset(&signals, handled[i]);
    signal(SIGCHLD, SIG_DFL);
    const int is_stoppable = is_rank && getenv("JOULEFRONT_STOPPABLE");
    if (is_stoppable) sigaddset(&signals, STOP_RANK);
    sigprocmask(SIG_BLOCK, &signals, &original);
    char *running;
    if (is_stoppable && asprintf(&running, "%s.running", stem) > 0) close(creat(running, 0600));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t parent = getppid();
    prctl(PR_SET_PDEATHSIG, PARENT_DIED);

    struct terminal terminal = open_terminal(is_stoppable);
    const int may_start = start_trace(stem);
    const struct counters counters = is_rank ? open_counters() : (struct counters){0};
    const double started = now(CLOCK_REALTIME), start = now(CLOCK_MONOTONIC);
    const double slept_before = now(CLOCK_BOOTTIME) - start;
    const pid_t child = fork();
    if (child < 0) return perror("joulefront: fork"), 1;
    if (!child) {
        if (!may_start) _exit(126);
        /* Then a script's `kill 0` cannot reach us, whose sender we might not be able to tell. */
        if (!is_rank && getsid(0) == getppid()) setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (terminal.is_open) dup2(terminal.programs_end, STDOUT_FILENO);
        sigprocmask(SIG_SETMASK, &original, NULL);
        execvp(command[0], command);
        fprintf(stderr, "cannot start %s: %s\n", command[0], strerror(errno));
        _exit(127);
    }
    traced_child = child;
    int interrupted = 0;
    const int status = await_child(child, parent, &signals, &interrupted);
    double end = now(CLOCK_MONOTONIC);
    const double slept = now(CLOCK_BOOTTIME) - end - slept_before;
    const int survivors = await_survivors(&end);
    end_survivors();
    close_terminal(&terminal);
    finish_trace();

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    const double in_kernel = usage.ru_stime.tv_sec + 1e-6 * usage.ru_stime.tv_usec;
    const double cpu = usage.ru_utime.tv_sec + 1e-6 * usage.ru_utime.tv_usec + in_kernel;
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    FILE *record = fopen(path, "w");
    if (!record) return perror(path), 1;
    fprintf(record,
            "{\"host\":\"%s\",\"started\":%.6f,\"time_s\":%.6f,\"cpu_s\":%.6f,\"code\":%d,"
            "\"max_rss_bytes\":%ld,\"survivors\":%s,\"suspended\":%s,\"cpus\":[",
            host, started, end - start, cpu, code, usage.ru_maxrss * 1024,
            survivors ? "true" : "false", slept > 1 ? "true" : "false");
    print_cpus(record);
    fprintf(record, "],\"system_s\":%.6f,\"minor_faults\":%ld,\"major_faults\":%ld,\"counters\":[",
            in_kernel, usage.ru_minflt, usage.ru_majflt);
    print_counters(record, &counters);
    fprintf(record, "],\"interrupted\":%s,\"step\":\"", interrupted ? "true" : "false");
    print_step(record);
    fputs("\",\"gpus\":\"", record);
    print_gpus(record);
    fputs("\"}\n", record);
    if (fclose(record)) return perror(path), 1;
    if (lingers) linger();
    /* A leak checker in the user's LD_PRELOAD would report us at exit(), and change the status. */
    _exit(code < 0 ? 128 - code : code);
}

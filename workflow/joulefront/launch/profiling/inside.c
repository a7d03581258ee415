/* Preloaded into a profiled rank: what each of its threads did.
 *
 * Every process appends lines to the file $JOULEFRONT_THREADS, which inside.py reads. */
#include "preload.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))

enum { LEAST_CPU_NS = 500000, TEXT_BYTES = 8192 }; /* less is not worth a line: scripts start many small processes */

static long long read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

#include "regions.h"

#include "gnu_openmp.h"
#include "tools_openmp.h"

static char destination[4096]; /* a copy, since a program may clear its environment */

__attribute__((format(printf, 1, 2))) static void append(const char *format, ...) {
    const int file = open(destination, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0) return;
    char *line;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length > 0 && write(file, line, length) < 0) perror("joulefront: a thread's profile");
    if (length > 0) free(line);
    close(file);
}

/* What follows `key` in one of a thread's files under /proc; empty if it is not there. */
static const char *after(const char *key, long tid, const char *name, char *text) {
    snprintf(text, TEXT_BYTES, "/proc/self/task/%ld/%s", tid, name);
    const int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return "";
    const ssize_t length = read(file, text, TEXT_BYTES - 1);
    close(file);
    text[length > 0 ? length : 0] = 0;
    char *found = strstr(text, key);
    if (!found) return "";
    found += strlen(key);
    found[strcspn(found, "\n")] = 0;
    return found;
}

static void report_thread(long tid) {
    const clockid_t its_cpu_time = (clockid_t)(~(unsigned)tid << 3 | 6); /* as glibc makes it */
    struct timespec cpu;
    if (clock_gettime(its_cpu_time, &cpu)) return;
    const long long cpu_ns = cpu.tv_sec * 1000000000LL + cpu.tv_nsec;
    if (cpu_ns < LEAST_CPU_NS) return;
    char *text = malloc(TEXT_BYTES); /* a thread's stack may be tiny */
    if (!text) return;
    long long queued_ns = -1, work_ns = 0;
    sscanf(after("", tid, "schedstat", text), "%*s %lld", &queued_ns);
    const long long io_bytes = atoll(after("rchar:", tid, "io", text)) +
                               atoll(after("wchar:", tid, "io", text));
    for (const struct worker *worker = workers; worker; worker = worker->next)
        if (worker->tid == tid) work_ns += worker->work_ns;
    append("thread %d %ld %lld %lld %lld %lld %s\n", getpid(), tid, cpu_ns, queued_ns, work_ns,
           io_bytes, after("Cpus_allowed_list:", tid, "status", text));
    free(text);
}

/* A thread that ends before its process reports itself. */
static pthread_key_t ending;

static void report_own_thread(void *unused) {
    (void)unused;
    report_thread(syscall(SYS_gettid));
}

/* Threads on their way to their function. A sanitizer's own start of a thread may be that function,
 * and before it has run, the thread may not call free(). So these are not on the heap. */
static struct start {
    atomic_bool is_taken;
    void *(*function)(void *), *argument;
} starts[1024];

static void *run_thread(void *given) {
    struct start *start = given;
    void *(*function)(void *) = start->function, *argument = start->argument;
    start->is_taken = false;
    if (*destination) pthread_setspecific(ending, &ending);
    return function(argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
    static __typeof__(&pthread_create) _Atomic create;
    if (!create) create = (__typeof__(&pthread_create))dlsym(RTLD_NEXT, "pthread_create");
    for (struct start *start = starts; start < starts + sizeof starts / sizeof *starts; start++) {
        if (atomic_exchange(&start->is_taken, true)) continue;
        start->function = function;
        start->argument = argument;
        const int error = create(thread, attributes, run_thread, start);
        if (error) start->is_taken = false;
        return error;
    }
    return create(thread, attributes, function, argument);
}

__attribute__((constructor)) static void begin(void) {
    const char *path = getenv("JOULEFRONT_THREADS");
    if (!path || pthread_key_create(&ending, report_own_thread)) return;
    snprintf(destination, sizeof destination, "%s", path);
    pthread_atfork(NULL, NULL, forget_regions);
    append("start %d\n", getpid());
}

__attribute__((destructor)) static void end(void) {
    if (!*destination || read_clock(CLOCK_PROCESS_CPUTIME_ID) < 4 * LEAST_CPU_NS) return;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) return;
    for (struct dirent *entry; (entry = readdir(tasks));)
        if (atol(entry->d_name) > 0) report_thread(atol(entry->d_name));
    closedir(tasks);
    long long parallel_ns = 0, alone_ns = 0, regions = 0;
    for (const struct worker *worker = workers; worker; worker = worker->next) {
        parallel_ns += worker->parallel_ns;
        alone_ns += worker->alone_ns;
        regions += worker->regions;
    }
    append("openmp %d %lld %lld %lld %d\n", getpid(), parallel_ns, alone_ns, regions, (int)has_tasks);
}

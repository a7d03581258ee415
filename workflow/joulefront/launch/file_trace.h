/* Note the files that a command uses, and turn its writes away from the user's folder.
 *
 * A seccomp filter holds each system call that names a file until a thread of the supervisor has
 * seen it. That needs no privilege and no preloaded library, so it covers static programs too.
 * It needs Linux 5.14. These variables control it, and the command does not inherit them:
 *
 *   JOULEFRONT_TRACE    `all`, or `writes` to leave reading calls at full speed
 *   JOULEFRONT_MIRROR   the root of the launch's own folder; unset, files are only noted
 *   JOULEFRONT_STUDY    the user's folder: a call that names a file in it is made in the mirror
 *   JOULEFRONT_SHARED   folders inside it that are not mirrored, separated by tabs
 *   JOULEFRONT_OUR_TIMES  see protected_files.h
 *
 * The trace is a series of entries, each a letter, a path and a zero byte. file_trace.py says what
 * the letters mean. */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <search.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "private_files.h"

#if defined __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define OWN_ARCH AUDIT_ARCH_AARCH64
#elif defined __powerpc64__ && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define OWN_ARCH AUDIT_ARCH_PPC64LE
#endif

static FILE *trace;
static pthread_t server;
static volatile pid_t traced_child;
static const char *study = "", *shared = "", *our_times = "";

static int compare_entries(const void *one, const void *other) { return strcmp(one, other); }

/* Returns whether the entry is new. */
static int note(char kind, const char *path) {
    static void *seen;
    char *entry;
    if (asprintf(&entry, "%c%s", kind, path) < 0) return 0;
    char **kept = tsearch(entry, &seen, compare_entries);
    if (kept && *kept != entry) return free(entry), 0;
    fwrite(entry, 1, strlen(entry) + 1, trace);
    return 1;
}

#if defined OWN_ARCH && defined SECCOMP_ADDFD_FLAG_SEND
#include "file_calls.h"
#include "protected_files.h"
#include "file_server.h"

static sem_t listening;

static void *serve_calls(void *unused) {
    while (sem_wait(&listening)) {}
    for (const pid_t own = getpid(); listener >= 0;) {
        struct seccomp_notif request = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request)) continue;
        const long result = (pid_t)request.pid == own ? PROCEED : serve(&request);
        struct seccomp_notif_resp response = {request.id, 0, 0, 0};
        if (result == PROCEED) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else if (result < 0) response.error = result;
        else response.val = result;
        if (result != ANSWERED) ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
    return unused;
}

static int install(const struct sock_fprog *filter) {
    /* Without SPEC_ALLOW, older kernels slow a filtered program down by their mitigations.
     * WAIT_KILLABLE_RECV, from Linux 5.19, keeps a signal from interrupting a call that we hold. */
    const long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    const int file = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | 1 << 5, filter);
    return file < 0 && errno == EINVAL
               ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter) : file;
}

/* A filter binds only the thread that installs it, and the children of that thread. */
static int listen_to_children(int with_reads) {
    struct sock_filter code[MOST_INSTRUCTIONS];
    const struct sock_fprog filter = {write_filter(code, with_reads), code};
    sem_init(&listening, 0, 0);
    if (pthread_create(&server, NULL, serve_calls, NULL)) return 0;
    if ((listener = install(&filter)) < 0 && errno == EACCES) {
        drops_privileges = !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        listener = install(&filter);
    }
    ioctl(listener, _IOW('!', 4, __u64), 1); /* from Linux 6.6: wake us on the caller's CPU */
    sem_post(&listening);
    return listener >= 0;
}

static int kernel_suffices(void) {
    struct utsname system;
    int major = 0, minor = 0;
    if (!uname(&system)) sscanf(system.release, "%d.%d", &major, &minor);
    return 100 * major + minor >= 514;
}
#else
static int kernel_suffices(void) { return 0; }
static int listen_to_children(int with_reads) { return 0 * with_reads; }
#endif

static const char *taken(const char *variable) {
    const char *value = getenv(variable);
    value = strdup(value ? value : "");
    unsetenv(variable);
    return value;
}

/* Returns whether the command may start: it may not if its writes would go unguarded. */
static int start_trace(const char *stem) {
    const char *calls_to_trace = taken("JOULEFRONT_TRACE");
    mirror = taken("JOULEFRONT_MIRROR");
    study = taken("JOULEFRONT_STUDY");
    shared = taken("JOULEFRONT_SHARED");
    our_times = taken("JOULEFRONT_OUR_TIMES");
    char path[PATH_MAX];
    if (!*calls_to_trace) return 1;
    if (!joined(path, stem, "", ".files") || !(trace = fopen(path, "we"))) return !*mirror;
    if (kernel_suffices() && listen_to_children(!strcmp(calls_to_trace, "all"))) return 1;
    note(*mirror ? '!' : '?', "this kernel cannot trace files, which takes Linux 5.14");
    return !*mirror;
}

/* The last entry tells a whole trace from one that a full disk has cut. */
static void finish_trace(void) {
    clockid_t clock;
    struct timespec busy;
    if (server && !pthread_getcpuclockid(server, &clock) && !clock_gettime(clock, &busy))
        fprintf(trace, "t%ld.%09ld%c", busy.tv_sec, busy.tv_nsec, 0);
    if (trace && !fflush(trace) && !ferror(trace) && fwrite(".", 1, 2, trace)) fflush(trace);
}

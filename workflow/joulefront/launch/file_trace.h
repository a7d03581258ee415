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
static volatile pid_t traced_child;
static const char *study = "", *shared = "";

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

static int listener, drops_privileges;
static sem_t listening;
enum { PROCEED = INT_MIN, ANSWERED };

/* The command cannot go on as it would without us, so the runner starts it again, untraced. */
static long give_up(const char *why) {
    note('!', why);
    while (!traced_child) sched_yield();
    kill(traced_child, SIGKILL);
    return -EPERM;
}

static int read_memory(pid_t pid, uint64_t address, void *buffer, size_t size) {
    const struct iovec ours = {buffer, size}, theirs = {(void *)address, size};
    return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size ? 0 : -1;
}

/* In pieces that cross no page, since the next page may not exist. */
static int read_text(pid_t pid, uint64_t address, char *text) {
    for (size_t have = 0, size; have < PATH_MAX; have += size) {
        size = 512 - (address + have) % 512;
        if (size > PATH_MAX - have) size = PATH_MAX - have;
        if (read_memory(pid, address + have, text + have, size)) return -1;
        if (memchr(text + have, 0, size)) return 0;
    }
    return errno = ENAMETOOLONG, -1;
}

static int absolute_path(const struct seccomp_notif *request, struct path_argument at, char *path) {
    char name[PATH_MAX], link[64], base[PATH_MAX];
    if (read_text(request->pid, request->data.args[at.name], name)) return -1;
    if (!*name) return errno = ENOENT, -1;
    if (*name == '/') return strcpy(path, name), 0;
    const int folder = at.folder == NONE ? AT_FDCWD : (int)request->data.args[at.folder];
    snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/%u/cwd" : "/proc/%u/fd/%d",
             request->pid, folder);
    const ssize_t length = readlink(link, base, PATH_MAX - 1);
    if (length < 0) return -1;
    base[length] = 0;
    return *base == '/' && joined(path, base, "/", name) ? 0 : (errno = ENOENT, -1);
}

static int belongs_to_user(const char *path) {
    if (!is_within(path, study, strlen(study)) || is_within(path, mirror, strlen(mirror))) return 0;
    for (const char *folder = shared; *folder; folder += strspn(folder, "\t")) {
        const size_t length = strcspn(folder, "\t");
        if (is_within(path, folder, length)) return 0;
        folder += length;
    }
    return 1;
}

/* Returns 1 if the call must be made on `path` as changed here, 0 if it may proceed as it is, and
 * -1 with errno. */
static int divert(char *path, int follows, enum need need) {
    char real[PATH_MAX], twin[PATH_MAX], private[PATH_MAX];
    if (is_within(path, "/proc", 5) || !strncmp(path, "/dev/std", 8) ||
        is_within(path, "/dev/fd", 7))
        return 0; /* these would name our own descriptors */
    /* Python does without its cache, which is not worth copying a folder for. */
    const int is_cache = need != TO_READ && strstr(path, "/__pycache__");
    if (resolve(path, follows, is_cache ? TO_READ : need, real)) return -1;
    if (!belongs_to_user(real)) return 0;
    if (is_cache) return errno = EROFS, -1;
    if (!joined(twin, mirror, "", real)) return errno = ENAMETOOLONG, -1;
    if (resolve(twin, follows, need, private)) return -1;
    struct stat status;
    if (!strcmp(private, real) && need == TO_READ) return 0;
    if (!lstat(private, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) &&
        need != TO_NAME)
        return 0; /* a pipe or a device holds nothing to protect, and opening it could block us */
    if (need != TO_READ) note('>', real);
    return strcpy(path, private), 1;
}

static long open_for(const struct seccomp_notif *request, const char *path, int flags, int mode) {
    const int file = open(path, flags | O_CLOEXEC | O_NOCTTY, mode);
    if (file < 0) return -errno;
    struct seccomp_notif_addfd gift = {request->id, SECCOMP_ADDFD_FLAG_SEND, file, 0,
                                       flags & O_CLOEXEC};
    const long result = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0 ? -errno : ANSWERED;
    close(file);
    return result;
}

/* Make the call ourselves, on other paths. */
static long call_for(const struct seccomp_notif *request, const struct call *call,
                     char paths[][PATH_MAX]) {
    _Alignas(16) char buffer[PATH_MAX];
    uint64_t args[6];
    memcpy(args, request->data.args, sizeof args);
    for (int i = 0; i < 1 + (call->kind == MOVES); i++)
        args[call->paths[i].name] = (uintptr_t)paths[i];
    const uint64_t address = call->size ? args[call->buffer] : 0;
    if (address) {
        args[call->buffer] = (uintptr_t)buffer;
        if (call->size == TEXT ? read_text(request->pid, address, buffer)
                               : read_memory(request->pid, address, buffer, call->size))
            return -errno;
    }
    if (syscall(call->number, args[0], args[1], args[2], args[3], args[4]) < 0) return -errno;
    const struct iovec ours = {buffer, call->size}, theirs = {(void *)address, call->size};
    const int returns_data = address && call->kind == LOOKS;
    return returns_data && process_vm_writev(request->pid, &ours, 1, &theirs, 1, 0) < 0 ? -errno : 0;
}

static int is_our_link(const char *path) {
    char start[sizeof LINK_MARK] = "";
    return readlink(path, start, strlen(LINK_MARK)) > 0 && !strcmp(start, LINK_MARK);
}

static long serve_open(const struct seccomp_notif *request, const struct call *call, char *path) {
    const __u64 *args = request->data.args + call->paths[0].name + 1;
    uint64_t how[2] = {args[0], args[1]}; /* the flags and the mode */
    if (call->kind == CREATES) how[1] = how[0], how[0] = O_WRONLY | O_CREAT | O_TRUNC;
    if (call->kind == OPENS_BY_STRUCT && read_memory(request->pid, args[0], how, sizeof how))
        return PROCEED;
    int flags = how[0];
    if (flags & O_PATH) return note('l', path), PROCEED;
    if ((flags & O_TMPFILE) == O_TMPFILE) return PROCEED; /* it has no name until it is linked */
    const int writes = flags & WRITING_FLAGS, is_new = flags & O_CREAT && flags & O_EXCL;
    const int reads = !is_new && !(flags & O_TRUNC) && (flags & O_ACCMODE) != O_WRONLY;
    struct stat status;
    if (reads) note(flags & O_DIRECTORY ? 'd' : 'r', path);
    if (reads && writes && !stat(path, &status)) { /* only its time can tell if it gets written */
        if (note('u', path))
            fprintf(trace, "@%ld%09ld%c", status.st_mtim.tv_sec, status.st_mtim.tv_nsec, 0);
    } else if (writes && (flags & O_CREAT || !access(path, F_OK))) {
        note('w', path);
    }
    if (!*mirror) return PROCEED;
    const enum need need = !writes ? TO_READ : is_new ? TO_NAME
                           : flags & O_TRUNC ? TO_OVERWRITE : TO_UPDATE;
    const int is_disguised = flags & O_NOFOLLOW && is_our_link(path); /* it stands for a file */
    if (is_disguised) flags &= ~O_NOFOLLOW;
    const int diverted = divert(path, !is_new && !(flags & O_NOFOLLOW), need);
    if (diverted < 0) return -errno;
    return diverted || is_disguised ? open_for(request, path, flags, how[1]) : PROCEED;
}

static int needs_privileges(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) &&
           (status.st_mode & (S_ISUID | S_ISGID) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

static long serve(const struct seccomp_notif *request) {
    const struct call *call = calls;
    while (call->number != request->data.nr) call++;
    char paths[2][PATH_MAX], *path = paths[0], ignored[PATH_MAX];
    const int count = 1 + (call->kind == MOVES);
    for (int i = 0; i < count; i++) {
        if (!absolute_path(request, call->paths[i], paths[i])) continue;
        if (errno != EPERM && errno != EACCES) return PROCEED; /* the kernel will refuse it too */
        const char *why = "one of its processes may not be inspected";
        return *mirror ? give_up(why) : (note('?', why), PROCEED);
    }
    switch (call->kind) {
    case OPENS: case OPENS_BY_STRUCT: case CREATES:
        return serve_open(request, call, path);
    case STARTS:
        note('x', path);
        return drops_privileges && needs_privileges(path)
                   ? give_up("it starts a set-user-ID program") : PROCEED;
    case ENTERS: /* so that `..` leads back into the mirror */
        if (*mirror) resolve(path, 1, TO_NAME, ignored);
        return PROCEED;
    default:
        break;
    }
    if (call->kind != NAMES) note(call->kind == MOVES ? 'r' : 'l', path);
    const int follows = call->follows && (call->flags == NONE ||
                                          !(request->data.args[call->flags] & AT_SYMLINK_NOFOLLOW));
    if (call->kind == LOOKS && !follows && *mirror && is_our_link(path)) {
        /* `tar` or `rm -r` must see the file or the folder that it stands for. */
        note('>', path);
        if (!resolve(path, 0, TO_NAME, ignored) && !resolve(ignored, 1, TO_READ, path))
            return call_for(request, call, paths);
    }
    const enum need need = call->kind == LOOKS ? TO_READ : follows ? TO_ALTER : TO_NAME;
    int diverted = 0;
    for (int i = 0; i < count; i++) {
        if (need != TO_READ) note('w', paths[i]);
        const int verdict = *mirror ? divert(paths[i], follows, need) : 0;
        if (verdict < 0) return -errno;
        diverted |= verdict;
    }
    return diverted ? call_for(request, call, paths) : PROCEED;
}

static void *serve_calls(void *unused) {
    while (sem_wait(&listening)) {}
    for (const pid_t own = getpid(); listener >= 0;) {
        struct seccomp_notif request = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request)) continue;
        const long result = (pid_t)request.pid == own ? PROCEED : serve(&request);
        struct seccomp_notif_resp response = {request.id, 0, 0, 0};
        if (result == PROCEED) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else response.error = result;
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
    pthread_t thread;
    sem_init(&listening, 0, 0);
    if (pthread_create(&thread, NULL, serve_calls, NULL)) return 0;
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
    char path[PATH_MAX];
    if (!*calls_to_trace) return 1;
    if (!joined(path, stem, "", ".files") || !(trace = fopen(path, "we"))) return !*mirror;
    if (kernel_suffices() && listen_to_children(!strcmp(calls_to_trace, "all"))) return 1;
    note(*mirror ? '!' : '?', "this kernel cannot trace files, which takes Linux 5.14");
    return !*mirror;
}

/* The last entry tells a whole trace from one that a full disk has cut. */
static void finish_trace(void) {
    if (trace && !fflush(trace) && !ferror(trace) && fwrite(".", 1, 2, trace)) fflush(trace);
}

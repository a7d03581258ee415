/* The system calls that name files, and the seccomp filter that picks them out. */
#include <sys/utsname.h>

enum kind { OPENS, OPENS_BY_STRUCT, CREATES, STARTS, ENTERS, LOOKS, READS_LINK, LISTS, NAMES,
            MAKES_FOLDER, MAKES_LINK, MOVES, ALTERS, PERMITS };
enum { NONE = -1, TEXT = -1, WRITING_FLAGS = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC };

/* The positions of a path among the arguments, and of the folder that it is relative to. */
struct path_argument {
    int folder, name;
};

struct call {
    int number;
    enum kind kind;
    struct path_argument paths[2];
    int follows, flags; /* whether it follows a last link, and where AT_SYMLINK_NOFOLLOW may be */
    int buffer, size;   /* the position and the size of one more argument that is a pointer */
};

#define PLAIN {{NONE, 0}, {NONE, 1}}
#define AT {{0, 1}, {2, 3}}
#define STAT_SIZE sizeof(struct stat)

static const struct call calls[] = {
    {SYS_openat, OPENS, AT, 1, NONE, 0, 0},
    {SYS_newfstatat, LOOKS, AT, 1, 3, 2, STAT_SIZE},
    {SYS_statx, LOOKS, AT, 1, 2, 4, 256},
    {SYS_faccessat, LOOKS, AT, 1, NONE, 0, 0},
    {SYS_faccessat2, LOOKS, AT, 1, 3, 0, 0},
    {SYS_openat2, OPENS_BY_STRUCT, AT, 1, NONE, 0, 0},
    {SYS_execve, STARTS, PLAIN, 1, NONE, 0, 0},
    {SYS_execveat, STARTS, AT, 1, NONE, 0, 0},
    {SYS_chdir, ENTERS, PLAIN, 1, NONE, 0, 0},
    {SYS_readlinkat, READS_LINK, AT, 0, NONE, 0, 0},
    {SYS_getdents64, LISTS, AT, 0, NONE, 0, 0},
    {SYS_mkdirat, MAKES_FOLDER, AT, 0, NONE, 0, 0},
    {SYS_mknodat, NAMES, AT, 0, NONE, 0, 0},
    {SYS_unlinkat, NAMES, AT, 0, NONE, 0, 0},
    {SYS_symlinkat, MAKES_LINK, {{1, 2}}, 0, NONE, 0, TEXT},
    {SYS_linkat, MOVES, AT, 0, NONE, 0, 0},
    {SYS_renameat, MOVES, AT, 0, NONE, 0, 0},
    {SYS_renameat2, MOVES, AT, 0, NONE, 0, 0},
    {SYS_truncate, ALTERS, PLAIN, 1, NONE, 0, 0},
    {SYS_fchmodat, PERMITS, AT, 1, NONE, 0, 0},
    {SYS_fchownat, PERMITS, AT, 1, 4, 0, 0},
    {SYS_utimensat, ALTERS, AT, 1, 3, 2, 32},
#ifdef SYS_open /* newer architectures have only the calls above */
    {SYS_open, OPENS, PLAIN, 1, NONE, 0, 0},
    {SYS_creat, CREATES, PLAIN, 1, NONE, 0, 0},
    {SYS_stat, LOOKS, PLAIN, 1, NONE, 1, STAT_SIZE},
    {SYS_lstat, LOOKS, PLAIN, 0, NONE, 1, STAT_SIZE},
    {SYS_access, LOOKS, PLAIN, 1, NONE, 0, 0},
    {SYS_readlink, READS_LINK, PLAIN, 0, NONE, 0, 0},
    {SYS_mkdir, MAKES_FOLDER, PLAIN, 0, NONE, 0, 0},
    {SYS_mknod, NAMES, PLAIN, 0, NONE, 0, 0},
    {SYS_unlink, NAMES, PLAIN, 0, NONE, 0, 0},
    {SYS_rmdir, NAMES, PLAIN, 0, NONE, 0, 0},
    {SYS_symlink, MAKES_LINK, {{NONE, 1}}, 0, NONE, 0, TEXT},
    {SYS_link, MOVES, PLAIN, 0, NONE, 0, 0},
    {SYS_rename, MOVES, PLAIN, 0, NONE, 0, 0},
    {SYS_chmod, PERMITS, PLAIN, 1, NONE, 0, 0},
    {SYS_chown, PERMITS, PLAIN, 1, NONE, 0, 0},
    {SYS_lchown, PERMITS, PLAIN, 0, NONE, 0, 0},
    {SYS_utime, ALTERS, PLAIN, 1, NONE, 1, 16},
    {SYS_utimes, ALTERS, PLAIN, 1, NONE, 1, 32},
#endif
};

enum { CALLS = sizeof calls / sizeof *calls, MOST_INSTRUCTIONS = 5 + 5 * CALLS };

#define LOAD(offset) (struct sock_filter) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define SKIP(test, value, if_so, if_not) \
    (struct sock_filter) BPF_JUMP(BPF_JMP | test | BPF_K, value, if_so, if_not)
#define RETURN(action) (struct sock_filter) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)

/* Returns the number of instructions. */
static int write_filter(struct sock_filter *code, int with_reads) {
    struct sock_filter *next = code;
    *next++ = LOAD(offsetof(struct seccomp_data, arch));
    *next++ = SKIP(BPF_JEQ, OWN_ARCH, 1, 0);
    *next++ = RETURN(ALLOW);
    *next++ = LOAD(offsetof(struct seccomp_data, nr));
    for (const struct call *call = calls; call < calls + CALLS; call++) {
        if (!with_reads && (call->kind == LOOKS || call->kind == LISTS)) continue;
        if (!*mirror && (call->kind == READS_LINK || call->kind == LISTS)) continue;
        const int by_flags = !with_reads && call->kind == OPENS;
        *next++ = SKIP(BPF_JEQ, call->number, 0, by_flags ? 4 : 1);
        if (by_flags) {
            *next++ = LOAD(offsetof(struct seccomp_data, args) + 8 * (call->paths[0].name + 1));
            *next++ = SKIP(BPF_JSET, WRITING_FLAGS | O_NOFOLLOW, 1, 0);
            *next++ = RETURN(ALLOW);
        }
        *next++ = RETURN(USER_NOTIF);
    }
    *next++ = RETURN(ALLOW);
    return next - code;
}

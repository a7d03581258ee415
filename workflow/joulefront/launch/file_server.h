/* Answer one system call that the filter holds: note its paths, and keep it inside the mirror. */

static int listener, drops_privileges, made_links;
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

static int write_memory(pid_t pid, uint64_t address, void *buffer, size_t size) {
    const struct iovec ours = {buffer, size}, theirs = {(void *)address, size};
    return process_vm_writev(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size ? 0 : -1;
}

/* Our own duplicate of a thread's descriptor. */
static int descriptor_of(pid_t thread, int descriptor) {
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", thread);
    FILE *status = fopen(path, "re");
    if (!status) return -1;
    pid_t process = 0;
    while (fgets(line, sizeof line, status) && sscanf(line, "Tgid: %d", &process) != 1) {}
    fclose(status);
    const int handle = syscall(SYS_pidfd_open, process, 0);
    const int file = syscall(SYS_pidfd_getfd, handle, descriptor, 0);
    close(handle);
    return file;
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

/* These mean something else in the supervisor than in the program. */
static int names_own_descriptor(const char *path) {
    return is_within(path, "/proc", 5) || is_within(path, "/dev/fd", 7) ||
           !strncmp(path, "/dev/std", 8);
}

/* A link may be gone by the end of the launch, so the file behind it is noted too. Returns whether
 * the entry is new. */
static int note_use(char kind, const char *path) {
    char behind[PATH_MAX];
    const int is_new = note(kind, path);
    if ((made_links || (*mirror && is_new)) && !names_own_descriptor(path) &&
        !resolve(path, 1, TO_IDENTIFY, behind) &&
        (made_links || is_within(behind, mirror, strlen(mirror)) ||
         is_within(behind, study, strlen(study))))
        note(kind, behind);
    return is_new;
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
    if (names_own_descriptor(path)) return 0;
    if (resolve(path, follows, need, real)) return -1;
    strcpy(private, real);
    /* A link that the program made in the mirror may lead back to the user's folder. */
    for (int turns = 0; belongs_to_user(private); turns++) {
        if (turns > 40) return errno = ELOOP, -1;
        if (!joined(twin, mirror, "", private)) return errno = ENAMETOOLONG, -1;
        if (resolve(twin, follows, need, private)) return -1;
        if (!strcmp(private, twin + strlen(mirror))) break; /* it is only read, or is a device */
    }
    if (!strcmp(private, real)) return 0;
    if (need != TO_READ) note('>', real);
    return strcpy(path, private), 1;
}

/* What cannot be done in the mirror is not done in the user's folder instead. */
static long refuse(const char *what, const char *path) {
    fprintf(stderr, "joulefront: error: the launch cannot %s %s by an absolute path into the "
                    "study's folder. Use a relative path\n", what, path);
    return -EPERM;
}

static long open_for(const struct seccomp_notif *request, const char *path, int flags, int mode) {
    struct stat status;
    if (!stat(path, &status) && S_ISFIFO(status.st_mode)) return refuse("open the pipe", path);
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
    const int returns_data = address && call->kind == LOOKS;
    return returns_data && write_memory(request->pid, address, buffer, call->size) ? -errno : 0;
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
    if (flags & O_PATH) { /* such a descriptor cannot be handed over, but a folder's own will do */
        note_use('l', path);
        const int diverted = *mirror && flags & O_DIRECTORY && divert(path, 1, TO_READ) > 0;
        return diverted ? open_for(request, path, flags & ~O_PATH, 0) : PROCEED;
    }
    if ((flags & O_TMPFILE) == O_TMPFILE) return PROCEED; /* it has no name until it is linked */
    const int writes = flags & WRITING_FLAGS, is_new = flags & O_CREAT && flags & O_EXCL;
    const int reads = !is_new && !(flags & O_TRUNC) && (flags & O_ACCMODE) != O_WRONLY;
    struct stat status;
    if (reads) note_use(flags & O_DIRECTORY ? 'd' : 'r', path);
    if (reads && writes && !stat(path, &status)) { /* only its time can tell if it gets written */
        if (note('u', path))
            fprintf(trace, "@%ld%09ld%c", status.st_mtim.tv_sec, status.st_mtim.tv_nsec, 0);
    } else if (writes && (flags & O_CREAT || !access(path, F_OK))) {
        note_use(is_new || flags & O_TRUNC ? 'w' : 'a', path);
    }
    if (!*mirror) return PROCEED;
    const enum need need = !writes ? TO_READ : is_new ? TO_NAME
                           : flags & O_TRUNC ? TO_OVERWRITE : TO_UPDATE;
    const int is_disguised = flags & O_NOFOLLOW && is_our_link(path); /* it stands for a file */
    if (is_disguised) flags &= ~O_NOFOLLOW;
    const int diverted = divert(path, !is_new && !(flags & O_NOFOLLOW), need);
    if (diverted < 0) return -errno;
    const int only_appends = flags & O_APPEND && !(flags & O_TRUNC) && !reads;
    const int alters = flags & (O_WRONLY | O_RDWR | O_TRUNC) && !is_new && !only_appends;
    /* Fortran opens even its inputs for writing, and tries again without. */
    if (alters && !diverted && !names_own_descriptor(path) && is_protected(path, 1, 0))
        return note(reads ? 'n' : 'N', path), -EROFS;
    return diverted || is_disguised ? open_for(request, path, flags, how[1]) : PROCEED;
}

static int needs_privileges(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) &&
           (status.st_mode & (S_ISUID | S_ISGID) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The mirror's links are listed with no type, so that `find` asks what they stand for. */
static long serve_listing(const struct seccomp_notif *request) {
    static _Alignas(16) char entries[1 << 16];
    char link[64], folder[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%u/fd/%d", request->pid, (int)request->data.args[0]);
    if (readlink(link, folder, PATH_MAX - 1) < 0 || !is_within(folder, mirror, strlen(mirror)))
        return PROCEED;
    const int file = descriptor_of(request->pid, request->data.args[0]);
    if (file < 0) return PROCEED;
    const size_t room = (unsigned)request->data.args[2];
    const size_t most = room < sizeof entries ? room : sizeof entries;
    const long size = syscall(SYS_getdents64, file, entries, most);
    const int cause = errno;
    close(file);
    if (size < 0) return -cause;
    for (struct dirent64 *entry = (void *)entries; (char *)entry < entries + size;
         entry = (void *)((char *)entry + entry->d_reclen))
        if (entry->d_type == DT_LNK) entry->d_type = DT_UNKNOWN;
    return write_memory(request->pid, request->data.args[1], entries, size) ? -errno : size;
}

/* The kernel cannot be made to start or enter another path than the one that it was given. */
static long serve_start(char *path, enum kind kind) {
    char twin[PATH_MAX];
    struct stat real, private;
    if (kind == STARTS) note_use('x', path);
    if (kind == STARTS && drops_privileges && needs_privileges(path))
        return give_up("it starts a set-user-ID program");
    if (!*mirror) return PROCEED;
    if (kind == ENTERS) resolve(path, 1, TO_NAME, twin); /* so that `..` stays in the mirror */
    if (divert(strcpy(twin, path), 1, TO_READ) <= 0 || stat(twin, &private)) return PROCEED;
    if (!stat(path, &real) &&
        (kind == ENTERS || !memcmp(&real.st_mtim, &private.st_mtim, sizeof real.st_mtim)))
        return PROCEED;
    return refuse(kind == ENTERS ? "enter its new folder" : "start its new program", path);
}

static long serve_change(const struct seccomp_notif *request, const struct call *call,
                         char paths[][PATH_MAX], int follows) {
    const int is_hard_link = call->number == SYS_linkat;
    const int follows_first =
        follows || (is_hard_link && request->data.args[4] & AT_SYMLINK_FOLLOW);
    const int count = 1 + (call->kind == MOVES);
    made_links |= call->kind == MAKES_LINK;
    if (call->kind == MOVES) note('r', paths[0]);
    if (call->kind == MOVES) fprintf(trace, "m%s%c=%s%c", paths[0], 0, paths[1], 0);
    if (call->kind == ALTERS || call->kind == PERMITS) note_use('l', paths[0]);
    int diverted = 0;
    for (int i = 0; i < count; i++) {
        if (call->kind == MAKES_FOLDER && access(paths[i], F_OK)) note('f', paths[i]);
        if (call->kind == ALTERS || (call->kind == MAKES_FOLDER && access(paths[i], F_OK)))
            note('a', paths[i]);
        else if (call->kind != PERMITS && call->kind != MAKES_FOLDER && (i || !is_hard_link))
            note('w', paths[i]);
        const int through = !i && follows_first;
        const int verdict = *mirror ? divert(paths[i], through, through ? TO_ALTER : TO_NAME) : 0;
        if (verdict < 0) return -errno;
        const int removes = call->kind == NAMES && call->number != SYS_mknodat;
        const int destroys = removes || call->number == SYS_truncate ||
                             (call->kind == MOVES && !is_hard_link);
        if (destroys && !verdict && is_protected(paths[i], through, call->kind == MOVES && !i))
            return note('N', paths[i]), -EROFS;
        diverted |= verdict;
    }
    return diverted ? call_for(request, call, paths) : PROCEED;
}

static long serve_look(const struct seccomp_notif *request, const struct call *call,
                       char paths[][PATH_MAX], int follows) {
    char *path = paths[0], named[PATH_MAX];
    note_use('l', path);
    if (!*mirror) return PROCEED;
    if (!follows && is_our_link(path)) { /* `tar` or `rm -r` must see what it stands for */
        note('>', path);
        if (!resolve(path, 0, TO_NAME, named) && !resolve(named, 1, TO_READ, path))
            return call_for(request, call, paths);
    }
    const int diverted = divert(path, follows, TO_READ);
    return diverted < 0 ? -errno : diverted ? call_for(request, call, paths) : PROCEED;
}

static long serve(const struct seccomp_notif *request) {
    const struct call *call = calls;
    while (call->number != request->data.nr) call++;
    if (call->kind == LISTS) return serve_listing(request);
    char paths[2][PATH_MAX];
    for (int i = 0; i < 1 + (call->kind == MOVES); i++) {
        if (!absolute_path(request, call->paths[i], paths[i])) continue;
        if (errno != EPERM && errno != EACCES) return PROCEED; /* the kernel will refuse it too */
        const char *why = "one of its processes may not be inspected";
        return *mirror ? give_up(why) : (note('?', why), PROCEED);
    }
    const int follows = call->follows && (call->flags == NONE ||
                                          !(request->data.args[call->flags] & AT_SYMLINK_NOFOLLOW));
    switch (call->kind) {
    case OPENS: case OPENS_BY_STRUCT: case CREATES:
        return serve_open(request, call, paths[0]);
    case STARTS: case ENTERS:
        return serve_start(paths[0], call->kind);
    case READS_LINK: /* or `realpath` would lead out of the mirror */
        return is_our_link(paths[0]) ? -EINVAL : PROCEED;
    case LOOKS:
        return serve_look(request, call, paths, follows);
    default:
        return serve_change(request, call, paths, follows);
    }
}

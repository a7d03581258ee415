/* Keep a launch's writes inside its own folder.
 *
 * That folder is a mirror: MIRROR/a/b stands for /a/b. It holds copies of small files, and links
 * to large files and to whole folders. Our links begin with LINK_MARK, which tells them from the
 * links that a program makes. Just before a program writes through one of ours, it is replaced:
 * a link to a file by a copy, and a link to a folder by a folder of links. */
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define LINK_MARK "/./"

/* What a system call needs of the last part of its path. To identify a file, our links are taken
 * for the files that they stand for. */
enum need { TO_IDENTIFY, TO_READ, TO_NAME, TO_OVERWRITE, TO_UPDATE, TO_ALTER };

static const char *mirror = "";
static int note(char kind, const char *path);

static int is_within(const char *path, const char *folder, size_t length) {
    return length && !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

static int joined(char *path, const char *first, const char *between, const char *last) {
    return snprintf(path, PATH_MAX, "%s%s%s", first, between, last) < PATH_MAX;
}

/* A reflink where the file system has them. Holes stay holes. */
static int copy_content(int from, int to, off_t size) {
    if (!ioctl(to, FICLONE, from)) return 0;
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
        const off_t end = lseek(from, at, SEEK_HOLE);
        if (lseek(to, at, SEEK_SET) < 0) return -1;
        while (at < end)
            if (sendfile(to, from, &at, end - at) <= 0) return -1;
    }
    return errno == ENXIO ? ftruncate(to, size) : -1;
}

static int fill_file(int file, const char *original, const struct stat *status, enum need need) {
    if (need != TO_OVERWRITE) {
        const int from = open(original, O_RDONLY | O_CLOEXEC);
        if (from < 0) return -1;
        const int failed = copy_content(from, file, status->st_size);
        close(from);
        if (failed || futimens(file, (struct timespec[]){status->st_atim, status->st_mtim}))
            return -1;
    }
    return fchmod(file, status->st_mode & 0777);
}

/* The mirror is RESULTS/work/JOB/NAME. It must not show `work`, or it would contain itself. */
static int leads_to_mirror(const char *target) {
    const char *path = target + strlen(LINK_MARK) - 1;
    if (!is_within(mirror, path, strlen(path))) return 0;
    const char *rest = mirror + strlen(path);
    return *rest && strchr(rest + 1, '/') == strrchr(rest, '/');
}

static int fill_folder(const char *folder, const char *original) {
    DIR *listing = opendir(original);
    if (!listing) return -1;
    int failed = 0;
    char link[PATH_MAX], target[PATH_MAX];
    for (struct dirent *entry; !failed && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
            failed = !joined(link, folder, "/", entry->d_name) ||
                     !joined(target, original, "/", entry->d_name) ||
                     (!leads_to_mirror(target) && symlink(target, link));
    closedir(listing);
    return -failed;
}

static int put_in_place(const char *draft, const char *link, int is_folder) {
    if (!is_folder) return rename(draft, link);
    if (!syscall(SYS_renameat2, AT_FDCWD, draft, AT_FDCWD, link, RENAME_EXCHANGE))
        return unlink(draft);
    return unlink(link) || rename(draft, link) ? -1 : 0;
}

/* Replace one of our links. Many ranks may try at once: the one that creates the draft does the
 * work, and the others wait for it. Returns 0, or -1 with errno. */
static int replace_link(const char *link, const char *original, const struct stat *status,
                        enum need need) {
    const int is_folder = S_ISDIR(status->st_mode);
    char draft[PATH_MAX], first;
    if (!joined(draft, link, "", ".joulefront-copy")) return errno = ENAMETOOLONG, -1;
    int file;
    while ((file = is_folder ? mkdir(draft, 0777)
                             : open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0) {
        if (errno != EEXIST) return -1;
        usleep(1000);
    }
    const int is_due = readlink(link, &first, 1) > 0;
    int failed = is_due && (is_folder ? fill_folder(draft, original)
                                      : fill_file(file, original, status, need));
    if (!is_folder) failed |= close(file);
    if (is_due && !failed) failed = put_in_place(draft, link, is_folder);
    const int cause = errno;
    if (failed || !is_due) {
        char aside[PATH_MAX]; /* a half-filled folder cannot be removed, but must free the name */
        if (remove(draft) && joined(aside, draft, "", "-failed")) rename(draft, aside);
    } else if (!is_folder && need != TO_OVERWRITE) {
        note('c', link);
    }
    return errno = cause, -!!failed;
}

/* Returns 1 if the link is gone, 0 if it may be followed, and -1 with errno. */
static int make_private(const char *link, const char *original, enum need need, int is_last) {
    struct stat status;
    if (stat(original, &status)) /* a write through a dangling link would create its target */
        return is_last && need != TO_NAME && errno == ENOENT ? !unlink(link) : 0;
    if (!S_ISDIR(status.st_mode)) {
        if (!is_last || need == TO_NAME || !S_ISREG(status.st_mode)) return 0;
        /* Fortran opens a file for update, and settles for reading when that is refused. */
        if (need != TO_ALTER && access(original, W_OK)) return -1;
    }
    return replace_link(link, original, &status, need) ? -1 : 1;
}

/* Resolve an absolute path as the kernel would, replacing our links on the way unless it is only
 * to be read. Its last part need not exist. Returns 0, or -1 with errno. */
static int resolve(const char *path, int follows, enum need need, char *resolved) {
    char rest[PATH_MAX], target[PATH_MAX], spliced[PATH_MAX];
    size_t length = 0;
    int links = 0;
    strcpy(rest, path);
    *resolved = 0;
    for (const char *part = rest; *(part += strspn(part, "/"));) {
        const size_t size = strcspn(part, "/"), parent = length;
        const char *after = part + size;
        const int is_last = !after[strspn(after, "/")], dots = strspn(part, ".") == size ? size : 0;
        if (dots == 1 || dots == 2) {
            if (dots == 2 && length) resolved[length = strrchr(resolved, '/') - resolved] = 0;
            part = after;
            continue;
        }
        if (length + size + 2 > PATH_MAX) return errno = ENAMETOOLONG, -1;
        length += sprintf(resolved + length, "/%.*s", (int)size, part);
        part = after;
        const ssize_t found = readlink(resolved, target, PATH_MAX - 1);
        if (found < 0) continue;
        target[found] = 0;
        if (need != TO_READ && !strncmp(target, LINK_MARK, strlen(LINK_MARK)) &&
            is_within(resolved, mirror, strlen(mirror))) {
            if (need == TO_IDENTIFY) continue;
            const int replaced = make_private(resolved, target, need, is_last);
            if (replaced < 0) return -1;
            if (replaced) continue;
        }
        if (is_last && !follows) continue;
        if (++links > 40) return errno = ELOOP, -1;
        if (!joined(spliced, target, "", after)) return errno = ENAMETOOLONG, -1;
        part = strcpy(rest, spliced);
        resolved[length = *target == '/' ? 0 : parent] = 0;
    }
    return 0;
}

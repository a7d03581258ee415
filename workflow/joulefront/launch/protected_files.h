/* Keep a command from destroying the user's files outside the mirror.
 *
 * JOULEFRONT_OUR_TIMES lists the times in which the study's own jobs ran, as pairs of unix times.
 * A file that was born at any other time is the user's. Unset, no file is protected. */

static int is_ours_by_birth(const struct statx *status) {
    const int has_birth = status->stx_mask & STATX_BTIME && status->stx_btime.tv_sec;
    const struct statx_timestamp time = has_birth ? status->stx_btime : status->stx_ctime;
    const double born = time.tv_sec + 1e-9 * time.tv_nsec;
    for (char *rest = (char *)our_times; *rest;) {
        const char *const pair = rest;
        const double start = strtod(rest, &rest), end = strtod(rest, &rest);
        if (rest == pair) break;
        if (start <= born && born <= end) return 1;
    }
    return 0;
}

/* Caches and the programs' own folders in the home folder are rewritten as a matter of course. */
static int is_expendable(const char *real) {
    static const char *const live[] = {"/proc", "/sys", "/dev", "/run"};
    for (size_t i = 0; i < sizeof live / sizeof *live; i++)
        if (is_within(real, live[i], strlen(live[i]))) return 1;
    const char *home = getenv("HOME");
    const int is_hidden = home && is_within(real, home, strlen(home)) &&
                          !strncmp(real + strlen(home), "/.", 2);
    return is_hidden || strstr(real, "/__pycache__/") || strstr(real, "/.cache/");
}

/* Whether `path` is a file of the user's that has content, or with `or_folder` such a folder. */
static int is_protected(const char *path, int follows, int or_folder) {
    struct statx status;
    char real[PATH_MAX];
    const int mask = STATX_TYPE | STATX_SIZE | STATX_BTIME | STATX_CTIME;
    if (!*our_times || !*mirror) return 0;
    if (statx(AT_FDCWD, path, follows ? 0 : AT_SYMLINK_NOFOLLOW, mask, &status)) return 0;
    if (S_ISDIR(status.stx_mode) ? !or_folder : !S_ISREG(status.stx_mode) || !status.stx_size)
        return 0;
    if (is_ours_by_birth(&status) || !realpath(path, real)) return 0;
    return !is_within(real, mirror, strlen(mirror)) && !is_within(real, study, strlen(study)) &&
           !is_expendable(real);
}

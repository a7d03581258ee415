/* Preloaded into each rank of a probe: buffer by the line its standard output, and the files whose
 * names match one of the patterns in JOULEFRONT_FOLLOWED, which slashes separate. */
#include "preload.h"

#include <fnmatch.h>

__attribute__((constructor)) static void buffer_output_by_line(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
}

static bool is_followed(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (const char *rest = getenv("JOULEFRONT_FOLLOWED"); rest && *rest;) {
        char pattern[NAME_MAX + 1];
        const size_t length = strcspn(rest, "/");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, rest);
        if (!fnmatch(pattern, name, 0)) return true;
        rest += length + (rest[length] == '/');
    }
    return false;
}

#define WRAP(name)                                                                     \
    FILE *name(const char *path, const char *mode) {                                   \
        FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, #name);           \
        FILE *file = next(path, mode);                                                 \
        if (file && *mode != 'r' && is_followed(path)) setvbuf(file, NULL, _IOLBF, 0); \
        return file;                                                                   \
    }

WRAP(fopen)
WRAP(fopen64)

/* Preloaded, this stands in for a file system whose flock fails with the error $FLOCK_ERRNO.
 * With 0 it succeeds and excludes nobody, as a lock does that holds on another host alone. */
#include <errno.h>
#include <stdlib.h>

int flock(int descriptor, int operation) {
    (void)descriptor, (void)operation;
    errno = atoi(getenv("FLOCK_ERRNO"));
    return errno ? -1 : 0;
}

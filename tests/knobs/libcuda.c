/* A stand-in for the CUDA driver. While a process sets memory, it holds a lock on the file
 * $BUSY_CARDS/UUID, by which the stand-in for NVML knows that the card is busy. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NO_DEVICE = 100, INVALID_VALUE = 1, INVALID_CONTEXT = 201 };
static const unsigned long long ADDRESS = 0x7f0000000000;
static int card = -1;
static void *current;
static size_t allocated;

int cuInit(unsigned flags) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("BUSY_CARDS"), getenv("CUDA_VISIBLE_DEVICES"));
    return flags || (card = open(path, O_WRONLY)) < 0 ? NO_DEVICE : 0;
}

int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }

int cuDevicePrimaryCtxRetain(void **context, int device) {
    *context = &card;
    return device;
}

int cuCtxSetCurrent(void *context) {
    current = context;
    return 0;
}

int cuMemAlloc_v2(unsigned long long *address, size_t bytes) {
    *address = ADDRESS, allocated = bytes;
    return current == &card ? 0 : INVALID_CONTEXT;
}

int cuMemsetD32_v2(unsigned long long address, unsigned value, size_t words) {
    (void)value;
    return address == ADDRESS && 4 * words <= allocated ? lockf(card, F_LOCK, 0) : INVALID_VALUE;
}

int cuCtxSynchronize(void) { return usleep(1000); }

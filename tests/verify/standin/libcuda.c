/* A stand-in for the three calls by which CUDA's driver names its cards. Each host has two.
   With STANDIN_CARDS=all it ignores CUDA_VISIBLE_DEVICES, and with `first` it shows card 0. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CARDS = 2, INVALID_DEVICE = 101 };

int cuInit(unsigned flags) { return flags; }

int cuDeviceGet(int *device, int index)
{
    const char *entry = getenv("CUDA_VISIBLE_DEVICES"), *fault = getenv("STANDIN_CARDS");
    if (fault && !strcmp(fault, "first"))
        entry = "0";
    if (!entry || (fault && !strcmp(fault, "all")))
        entry = "0,1";
    for (; index && entry; index--)
        entry = strchr(entry, ',') ? strchr(entry, ',') + 1 : NULL;
    const int is_known = entry && (sscanf(entry, "GPU-%2x", (unsigned *)device) == 1 ||
                                   sscanf(entry, "%d", device) == 1);
    return is_known && *device < CARDS ? 0 : INVALID_DEVICE;
}

/* The card's number, and the last letter of the host's name. */
int cuDeviceGetUuid_v2(char *uuid, int device)
{
    char host[256];
    gethostname(host, sizeof host);
    memset(uuid, 0, 16);
    uuid[0] = device;
    uuid[1] = host[strlen(host) - 1];
    return 0;
}

/* The processor's counters for a child and all that it starts, in user mode.
 *
 * $JOULEFRONT_COUNTERS lists the events as TYPE:CONFIG, in perf_event_open's numbers. */
#include <linux/perf_event.h>
#include <sys/syscall.h>

enum { MOST_COUNTERS = 8 };

struct counters {
    int count, files[MOST_COUNTERS]; /* a descriptor, or minus the error */
};

static struct counters open_counters(void) {
    struct counters counters = {0};
    const char *events = getenv("JOULEFRONT_COUNTERS");
    struct perf_event_attr event = {
        .size = sizeof event, .disabled = 1, .enable_on_exec = 1, .inherit = 1,
        .exclude_kernel = 1, .exclude_hv = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    unsigned config;
    for (int used; events && counters.count < MOST_COUNTERS &&
                   sscanf(events, "%u:%u%n", &event.type, &config, &used) == 2; events += used) {
        event.config = config;
        const int file = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        counters.files[counters.count++] = file < 0 ? -errno : file;
    }
    return counters;
}

/* A count, scaled up where events took turns on the hardware; or minus an error number. */
static void print_counters(FILE *record, const struct counters *counters) {
    for (int index = 0; index < counters->count; index++) {
        const int file = counters->files[index];
        struct { unsigned long long value, enabled, running; } count;
        double figure = file < 0 ? file : -EBUSY;
        if (file >= 0 && read(file, &count, sizeof count) == sizeof count && count.running)
            figure = (double)count.value * count.enabled / count.running;
        fprintf(record, index ? ",%.0f" : "%.0f", figure);
    }
}

/* A terminal as the standard output of a probe. Every runtime writes to a terminal by the line,
 * even where no library can be preloaded. A thread passes the text on to our own output. */
#include <pthread.h>
#include <termios.h>

struct terminal {
    int is_open, programs_end;
    pthread_t relay;
};

static void *relay_output(void *our_end) {
    static char text[1 << 16];
    for (ssize_t size; (size = read((int)(intptr_t)our_end, text, sizeof text)) > 0;)
        for (ssize_t done = 0, now; done < size; done += now)
            if ((now = write(STDOUT_FILENO, text + done, size - done)) < 0) return NULL;
    return NULL;
}

static struct terminal open_terminal(int is_wanted) {
    struct terminal terminal = {0};
    if (!is_wanted || isatty(STDOUT_FILENO)) return terminal;
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC, our_end = posix_openpt(flags);
    if (our_end < 0 || unlockpt(our_end)) return terminal;
    struct termios settings;
    terminal.programs_end = open(ptsname(our_end) ?: "", flags);
    if (terminal.programs_end < 0 || tcgetattr(terminal.programs_end, &settings)) return terminal;
    cfmakeraw(&settings);
    tcsetattr(terminal.programs_end, TCSANOW, &settings);
    terminal.is_open =
        !pthread_create(&terminal.relay, NULL, relay_output, (void *)(intptr_t)our_end);
    return terminal;
}

/* Once the program's processes have ended, the relay reads what is left, and then an error. */
static void close_terminal(const struct terminal *terminal) {
    if (!terminal->is_open) return;
    close(terminal->programs_end);
    struct timespec last_moment;
    clock_gettime(CLOCK_REALTIME, &last_moment);
    last_moment.tv_sec += 1;
    pthread_timedjoin_np(terminal->relay, NULL, &last_moment);
}

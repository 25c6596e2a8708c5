/* Implements eagerctl top's refresh loop, and handles the terminal's modes, size and keys. */
#include "cli/ctl/top.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/must.h"
#include "cli/ctl/call.h"
#include "cli/ctl/top_frame.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>

#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l" /* its own screen; no cursor; no wrapping */
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"

enum {
    PERIOD_MS = 1000
};

static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    interrupted |= number != SIGWINCH;
}

/* How many bytes of a line fit. `draw` ends a cut line with '>', so a cut number cannot mislead. */
static int bytes_that_fit(const char *line, int columns) {
    int size = 0;
    for (int used = 0; line[size] && line[size] != '\n'; size++)
        if ((line[size] & 0xc0) != 0x80 && ++used == columns)
            break;
    return size;
}

static void draw(const char *frame) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    int rows = size.ws_row > 0 ? size.ws_row : 24, columns = size.ws_col > 1 ? size.ws_col : 80;
    fputs("\033[H", stdout);
    for (int row = 1, wrapping = 0; *frame && row <= rows; row++) {
        int length = (int)strcspn(frame, "\n"), shown = bytes_that_fit(frame, columns);
        const char *blank = memrchr(frame, ' ', (size_t)shown);
        wrapping = shown < length && blank && (wrapping || strncmp(frame, "advice ", 7) == 0);
        if (wrapping)
            length = shown = (int)(blank - frame);
        printf("\033[2K%.*s%s%s", shown, frame, shown < length ? ">" : "", row < rows ? "\n" : "");
        frame += length + (frame[length] != '\0');
    }
    fputs("\033[J", stdout);
    fflush(stdout);
}

/* Returns false if the user quits. */
static bool show_for_a_while(const char *frame, int64_t duration_ms) {
    struct pollfd keys = {.fd = STDIN_FILENO, .events = POLLIN};
    for (int64_t end_ms = clock_ms() + duration_ms, left_ms;
         !interrupted && (left_ms = end_ms - clock_ms()) > 0;) {
        char key = 0;
        draw(frame);
        if (poll(&keys, 1, (int)left_ms) > 0 && read(STDIN_FILENO, &key, 1) != 1)
            keys.fd = -1;
        if (key == 'q' || key == 'Q')
            return false;
    }
    return !interrupted;
}

/* Blocks SIGWINCH meanwhile: the read has a timeout, so a signal would make it fail. */
static json_t *fetch_status(const char *folder) {
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    json_t *status = control_call(folder, message_new("status"));
    sigprocmask(SIG_UNBLOCK, &resize, NULL);
    return status;
}

/* Redraws until the user quits. `status` is the first report, which this function frees. */
static void watch(const char *folder, json_t *status) {
    json_t *before = NULL;
    for (bool going = true; going;) {
        struct buffer frame = {0};
        FILE *out = must(buffer_open(&frame));
        if (status)
            top_print_frame(out, before, status);
        else
            fputs("the server is unreachable; trying again every second\n", out);
        fputs("\nq quits\n", out);
        if (!buffer_close(out))
            out_of_memory();
        going = show_for_a_while(frame.data, PERIOD_MS);
        buffer_free(&frame);
        json_decref(before);
        before = status;
        status = going ? fetch_status(folder) : NULL;
    }
    json_decref(before);
}

static int print_once(const char *folder, json_t *before) {
    usleep(PERIOD_MS * 1000);
    json_t *status = control_call(folder, message_new("status"));
    if (status)
        top_print_frame(stdout, before, status);
    json_decref(before);
    json_decref(status);
    return status ? EXIT_SUCCESS : EXIT_FAILURE;
}

int top_run(const char *folder) {
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    json_t *status = control_call(folder, message_new("status"));
    if (!status)
        return EXIT_FAILURE;
    if (!isatty(STDOUT_FILENO))
        return print_once(folder, status);

    struct termios saved, raw;
    bool has_keys = tcgetattr(STDIN_FILENO, &saved) == 0;
    for (size_t i = 0; i < sizeof SIGNALS / sizeof *SIGNALS; i++)
        sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    if (has_keys) {
        raw = saved;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        raw.c_cc[VMIN] = 1;
        raw.c_cc[VSUSP] = _POSIX_VDISABLE; /* Ctrl-Z would leave the shell on this screen */
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    fputs(ENTER_SCREEN, stdout);
    watch(folder, status);
    fputs(LEAVE_SCREEN, stdout);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
    return EXIT_SUCCESS;
}

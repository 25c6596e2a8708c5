/* Implements eagerctl top: prints a frame each second, and handles the terminal's modes, size and
 * keys. */
#include "cli/ctl/top.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/must.h"
#include "cli/ctl/call.h"
#include "cli/ctl/show.h"
#include "cli/ctl/totals.h"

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

/* ---- One frame. The counters only grow, so an interval's figures are differences. ---- */

#define COLUMNS ">ACTIVE >WAITING >DONE/S >REFUSED/S >WAIT99 >RUN50 >RUN99"

/* An executor or a route, in both reports. */
struct row {
    const char *name, *executor;
    json_t *before, *now;
};

static int64_t growth(const struct row *row, const char *key) {
    return json_integer_at(row->now, key) - json_integer_at(row->before, key);
}

static void add_percentile(struct table *table, const struct row *row, const char *key,
                           int percent) {
    show_percentile(table, json_object_get(row->now, key), json_object_get(row->before, key),
                    percent);
}

static void add_rate(struct table *table, int64_t count, int64_t interval_ms) {
    if (interval_ms > 0)
        table_number(table, (count * 1000 + interval_ms / 2) / interval_ms);
    else
        table_text(table, "-");
}

static int64_t waiting(const struct row *row) {
    return json_integer_at(row->now, "queued") + json_integer_at(row->now, "offering");
}

static void add_columns(struct table *table, const struct row *row, int64_t interval_ms) {
    table_number(table, json_integer_at(row->now, "active"));
    table_number(table, waiting(row));
    add_rate(table, growth(row, "completed"), interval_ms);
    add_rate(table, growth(row, "rejected") + growth(row, "expired"), interval_ms);
    add_percentile(table, row, "queue_wait", 99);
    add_percentile(table, row, "run_time", 50);
    add_percentile(table, row, "run_time", 99);
}

/* Sorts by active plus waiting tasks, then by submitted tasks, the highest first. */
static int by_weight(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    int64_t order = json_integer_at(b->now, "active") + waiting(b) -
                    json_integer_at(a->now, "active") - waiting(a);
    if (order == 0)
        order = growth(b, "submitted") - growth(a, "submitted");
    return order ? (order > 0) - (order < 0) : strcmp(a->name, b->name);
}

static void print_executors(FILE *out, json_t *before, json_t *executors, int64_t interval_ms) {
    struct table table;
    struct row row;
    table_begin(&table, "EXECUTOR >THREADS " COLUMNS);
    json_object_foreach (executors, row.name, row.now) {
        row.before = json_object_get(before, row.name);
        table_text(&table, "%s", row.name);
        show_threads(&table, row.now);
        add_columns(&table, &row, interval_ms);
    }
    table_end(&table, out);
}

static void print_routes(FILE *out, json_t *before, json_t *executors, int64_t interval_ms) {
    struct arena arena = {0};
    struct row row, *rows = NULL;
    struct table table;
    size_t count = 0;
    json_t *executor;
    json_object_foreach (executors, row.executor, executor) {
        json_object_foreach (json_object_get(executor, "routes"), row.name, row.now) {
            row.before = json_object_get(
                json_object_get(json_object_get(before, row.executor), "routes"), row.name);
            *ARENA_ADD(&arena, rows, count) = row;
        }
    }
    if (rows)
        qsort(rows, count, sizeof row, by_weight);
    table_begin(&table, COLUMNS " EXECUTOR ROUTE");
    for (size_t i = 0; i < count; i++) {
        add_columns(&table, &rows[i], interval_ms);
        table_text(&table, "%s", rows[i].executor);
        table_text(&table, "%s", rows[i].name);
    }
    table_end(&table, out);
    arena_release(&arena);
}

/* Rates and percentiles are of the time between the two reports. If `before` is NULL or of another
 * generation, the percentiles are since the generation began, and there are no rates. */
static void print_frame(FILE *out, json_t *before, json_t *status) {
    show_summary(out, status);
    if (!json_object_get(status, "executors"))
        return;
    bool continues = json_object_get(before, "executors") &&
                     json_integer_at(before, "pid") == json_integer_at(status, "pid");
    json_t *executors = totals_of_executors(status),
           *totals_before = continues ? totals_of_executors_before(before, status) : NULL;
    int64_t interval_ms =
        totals_before ? json_integer_at(status, "uptime_ms") - json_integer_at(before, "uptime_ms")
                      : 0;
    fputc('\n', out);
    print_executors(out, totals_before, executors, interval_ms);
    show_warnings(out, executors);
    fputc('\n', out);
    print_routes(out, totals_before, executors, interval_ms);
    json_decref(executors);
    json_decref(totals_before);
}

/* ---- The terminal ---- */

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
            print_frame(out, before, status);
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
        print_frame(stdout, before, status);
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

/* Fills in a compiled log format, escaping all that a client or a module wrote. */
#include "front/exchange/access_log.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/must.h"
#include "front/exchange/log_files.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

enum {
    LINE_BYTES = 32768,
    LOG_FIELD_BYTES = 8192, /* in any format, so that one field cannot fill the line */
    SHORT_FIELD_BYTES = 64, /* what each item of a JSON line is sure to get */
};

struct access_logs {
    size_t count;
    struct log_file *files[]; /* indexed like the config's log files */
};

struct access_logs *access_logs_open(const struct config *config, const int *fds) {
    size_t count = config->logs.access_file_count;
    struct access_logs *logs = must(calloc(1, sizeof *logs + count * sizeof(struct log_file *)));
    for (; logs->count < count; logs->count++) {
        logs->files[logs->count] =
            log_file_open(fds[logs->count], config->logs.files[logs->count].text);
        if (logs->files[logs->count])
            continue;
        int error = errno;
        access_logs_close(logs);
        errno = error;
        return NULL;
    }
    return logs;
}

void access_logs_reopen(struct access_logs *logs, const int *fds) {
    for (size_t i = 0; i < logs->count; i++)
        log_file_replace(logs->files[i], fds[i]);
}

void access_logs_close(struct access_logs *logs) {
    for (size_t i = 0; logs && i < logs->count; i++)
        log_file_release(logs->files[i]);
    free(logs);
}

static void add_text(struct text *line, const struct log_item *item, const char *value) {
    if (item->context != LOG_PLAIN) { /* add_json_item escapes it */
        text_string(line, value ? value : "-");
        return;
    }
    size_t capacity = line->capacity;
    if (line->size + LOG_FIELD_BYTES < capacity)
        line->capacity = line->size + LOG_FIELD_BYTES;
    text_escaped(line, value ? value : "-", value ? strlen(value) : 1, ESCAPE_FIELD);
    line->capacity = capacity;
}

static void add_count(struct text *line, int64_t count) {
    if (count < 0)
        text_string(line, "-");
    else
        text_number(line, (uint64_t)count);
}

/* A Unix socket has no port. */
static void add_port(struct text *line, unsigned port) {
    add_count(line, port ? (int64_t)port : -1);
}

static void add_time(struct text *line, int64_t age_us) {
    static _Thread_local struct {
        time_t second;
        char text[40];
    } cached;
    time_t second = (time_t)((clock_read_us(CLOCK_REALTIME) - age_us) / 1000000);
    if (second != cached.second) {
        struct tm parts;
        cached.second = second;
        calendar_format(cached.text, sizeof cached.text, "[%d/%b/%Y:%H:%M:%S %z]",
                        localtime_r(&second, &parts));
    }
    text_string(line, cached.text);
}

static void add_request_line(struct text *line, const struct log_item *item,
                             const struct request_head *request) {
    add_text(line, item, request->target ? request->method : NULL);
    if (!request->target)
        return;
    text_string(line, " ");
    add_text(line, item, request->target);
    text_string(line, " ");
    add_text(line, item, request->protocol);
}

/* The fields that are text. NULL if the request has no such value. */
static const char *text_of(const struct log_item *item, const struct access_entry *entry) {
    const struct request_head *request = entry->request;
    switch (item->field) {
    case FIELD_METHOD:
        return request->method;
    case FIELD_USER:
        return entry->labels->user;
    case FIELD_PATH:
        return request->path;
    case FIELD_PROTOCOL:
        return request->protocol;
    case FIELD_REQUEST_HEADER:
        return headers_find(&request->headers, item->text, 0);
    case FIELD_RESPONSE_HEADER:
        return headers_find(entry->response_headers, item->text, 0);
    case FIELD_SERVER_NAME:
        return entry->host->canonical_name;
    case FIELD_EXECUTOR:
        return entry->labels->executor;
    case FIELD_ROUTE:
        return entry->labels->route;
    default:
        return NULL;
    }
}

/* The fields that are numbers. False for another field. */
static bool count_of(enum log_field field, const struct access_entry *entry, int64_t age_us,
                     int64_t *count) {
    const int64_t body_bytes = (int64_t)entry->body_bytes;
    /* clang-format off */
    switch (field) {
    case FIELD_PEER_PORT:          *count = address_port(entry->peer);           return true;
    case FIELD_STATUS:             *count = entry->status;                       return true;
    case FIELD_BODY_BYTES:         *count = body_bytes;                          return true;
    case FIELD_BODY_BYTES_OR_DASH: *count = body_bytes ? body_bytes : -1;        return true;
    case FIELD_ALL_BYTES:          *count = (int64_t)entry->all_bytes;           return true;
    case FIELD_TOTAL_US:           *count = age_us;                              return true;
    case FIELD_TOTAL_MS:           *count = age_us / 1000;                       return true;
    case FIELD_TOTAL_SECONDS:      *count = age_us / 1000000;                    return true;
    case FIELD_KEEPALIVE_COUNT:   *count = (int64_t)entry->earlier_requests;    return true;
    case FIELD_QUEUE_US:           *count = entry->queue_us;                     return true;
    case FIELD_RUN_US:             *count = entry->run_us;                       return true;
    default:                                                                     return false;
    }
    /* clang-format on */
}

static void add_item(struct text *line, const struct log_item *item,
                     const struct access_entry *entry, int64_t age_us) {
    const struct request_head *request = entry->request;
    char host[INET6_ADDRSTRLEN], name[MAX_HOST_NAME_BYTES + 1];
    int64_t count;
    switch (item->field) {
    case FIELD_LITERAL:
        text_string(line, item->text);
        break;
    case FIELD_PEER:
        text_string(line, address_ip_text(entry->peer, host));
        break;
    case FIELD_CONNECTION_PEER:
        text_string(line, address_ip_text(entry->connection_peer, host));
        break;
    case FIELD_REQUESTED_HOST:
        add_text(line, item,
                 host_asked_name(entry->host,
                                 request->path ? headers_find(&request->headers, "Host", 0) : NULL,
                                 name));
        break;
    case FIELD_SERVER_PORT:
        add_port(line, entry->host->port ? entry->host->port : entry->local_port);
        break;
    case FIELD_LOCAL_PORT:
        add_port(line, entry->local_port);
        break;
    case FIELD_TIME:
        add_time(line, age_us);
        break;
    case FIELD_REQUEST_LINE:
        add_request_line(line, item, request);
        break;
    case FIELD_QUERY:
        text_string(line, request->query ? "?" : "");
        add_text(line, item, request->query ? request->query : "");
        break;
    case FIELD_REQUEST_ID:
        text_string(line, entry->id);
        break;
    case FIELD_PID:
        add_count(line, entry->pid);
        break;
    case FIELD_CONNECTION_STATE:
        text_bytes(line, &entry->connection_state, 1);
        break;
    default:
        if (count_of(item->field, entry, age_us, &count))
            add_count(line, count);
        else
            add_text(line, item, text_of(item, entry));
    }
}

/* ---- JSON formats. Jansson does the escaping. ---- */

/* Text that is not UTF-8 is first escaped as in a plain log. NULL when memory runs out. */
static json_t *json_string_of(const char *value, size_t size) {
    json_t *string = json_stringn(value, size);
    if (string)
        return string;
    char memory[LOG_FIELD_BYTES];
    struct text escaped = TEXT_IN(memory);
    text_escaped(&escaped, value, size, ESCAPE_FIELD);
    return json_stringn(escaped.data, escaped.size);
}

/* Writes as much of the value as fits in `room`, with its quotes. Returns the size, or 0 when
 * memory runs out. */
static size_t quote(char *out, size_t room, const char *value) {
    for (size_t size = strnlen(value, room);;) {
        for (int i = 0; i < 3 && size > 0 && (value[size] & 0xc0) == 0x80; i++)
            size--; /* to the start of a character */
        json_t *string = json_string_of(value, size);
        size_t needed = json_dumpb(string, out, room, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        json_decref(string);
        if (needed <= room)
            return needed;
        size = size * (room - room / 16) / needed; /* with a margin, so that few rounds follow */
    }
}

static bool is_whole_number(const char *value, size_t room) {
    size_t size = strspn(value, "0123456789");
    return size > 0 && size <= room && !value[size] && (value[0] != '0' || size == 1);
}

/* Adds `value`, which may hold any bytes, in at most `room` bytes. Outside quotes, a "-" becomes
 * null, a whole number stays one, and anything else gets quotes. `room` is from 8 to
 * LOG_FIELD_BYTES. */
static void add_json_value(struct text *line, const char *value, enum log_context context,
                           size_t room) {
    if (is_whole_number(value, room)) {
        text_string(line, value);
        return;
    }
    char quoted[LOG_FIELD_BYTES];
    bool is_absent = context == LOG_JSON_VALUE && strcmp(value, "-") == 0;
    size_t size = is_absent ? 0 : quote(quoted, room, value);
    if (context == LOG_JSON_VALUE && size == 0)
        text_string(line, "null");
    else if (context == LOG_JSON_VALUE)
        text_bytes(line, quoted, size);
    else if (size > 0)
        text_bytes(line, quoted + 1, size - 2);
}

/* A JSON line must never be cut, so each value leaves room for all that follows it. */
static size_t room_for_json(const struct text *line, const struct log_format *format,
                            size_t index) {
    size_t taken = line->size + format->literal_bytes + (format->count - index) * SHORT_FIELD_BYTES;
    size_t room = SHORT_FIELD_BYTES + (taken < line->capacity ? line->capacity - taken : 0);
    return room < LOG_FIELD_BYTES ? room : LOG_FIELD_BYTES;
}

/* Not inlined, so that a plain format does not pay for this frame. */
__attribute__((noinline)) static void add_json_item(struct text *line, const struct log_item *item,
                                                    const struct access_entry *entry,
                                                    int64_t age_us, size_t room) {
    char memory[LOG_FIELD_BYTES + 2]; /* one byte more than fits, to see where a character ends */
    struct text value = TEXT_IN(memory);
    add_item(&value, item, entry, age_us);
    add_json_value(line, text_end(&value), item->context, room);
}

/* ---- A whole line ---- */

void access_logs_write(struct access_logs *logs, const struct access_entry *entry) {
    int64_t age_us = clock_us() - entry->begun_us;
    const struct host_config *host = entry->host;
    for (size_t i = 0; i < host->logs.access_log_count; i++) {
        const struct log_format *format = &host->logs.access_logs[i].format;
        char memory[LINE_BYTES];
        struct text line = TEXT_IN(memory);
        for (size_t j = 0; j < format->count; j++) {
            const struct log_item *item = &format->items[j];
            if (item->context == LOG_PLAIN)
                add_item(&line, item, entry, age_us);
            else
                add_json_item(&line, item, entry, age_us, room_for_json(&line, format, j));
        }
        text_end_line(&line);
        log_file_write(logs->files[host->logs.access_logs[i].file], line.data, line.size);
    }
}

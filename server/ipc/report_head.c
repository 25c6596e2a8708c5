/* Describes a process, and joins the front's figures with a generation's. */
#include "ipc/report_head.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <unistd.h>

/* Not by uv_resident_set_memory, which closes its file in a way that ThreadSanitizer cannot see,
 * so that the descriptor's next user would seem to race with it. */
static int64_t resident_bytes(void) {
    struct buffer statm = {0};
    const char *second = buffer_read_file(&statm, "/proc/self/statm", 4096) == 0 && statm.data
                             ? strchr(statm.data, ' ')
                             : NULL;
    int64_t pages = second ? strtoll(second, NULL, 10) : 0;
    buffer_free(&statm);
    return pages * sysconf(_SC_PAGESIZE);
}

json_t *describe_process(int64_t more_cpu_us) {
    json_int_t cpu_us = clock_cpu_us() + more_cpu_us;
    return json_pack("{s:I, s:I}", "cpu_us", cpu_us, "resident_bytes",
                     (json_int_t)resident_bytes());
}

json_t *describe_no_connections(void) {
    return json_pack("{s:i, s:i, s:i}", "open", 0, "accepted", 0, "limit", 0);
}

/* Takes `fallback`. */
static void copy_field(json_t *report, const json_t *front, const char *key, json_t *fallback) {
    json_t *value = json_object_get(front, key);
    json_object_set(report, key, value ? value : fallback);
    json_decref(fallback);
}

/* On a copy, since several reports may share the generation's answer. */
static void add_memory(json_t *report, const json_t *own) {
    json_t *process = json_copy(json_object_get(report, "process"));
    if (!process)
        return;
    if (json_integer_at(own, "pid") != json_integer_at(report, "pid"))
        json_put_integer(process, "resident_bytes",
                         json_integer_at(process, "resident_bytes") +
                             json_integer_at(json_object_get(own, "process"), "resident_bytes"));
    json_object_set_new(report, "process", process);
}

void report_add_front(json_t *report, const json_t *front) {
    add_memory(report, json_object_get(front, "front"));
    copy_field(report, front, "front", json_pack("{s:n}", "pid"));
    copy_field(report, front, "connections", describe_no_connections());
    copy_field(report, front, "certificates", json_object());
    json_put_integer(report, "dropped_log_lines",
                     json_integer_at(report, "dropped_log_lines") +
                         json_integer_at(front, "dropped_log_lines"));
}

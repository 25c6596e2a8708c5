/* Writes the fields of httpd's ?auto page that apply to eagerd, for monitoring agents. */
#include "formats.h"

#include "report.h"

#include <sys/param.h>

struct totals {
    long long accesses, bytes, duration_us;
    long long busy, idle, unstarted; /* workers */
};

static void add_responses(struct totals *totals, json_t *route) {
    static const char *const outcomes[] = {"2xx", "3xx", "4xx", "5xx", "unanswered"};
    for (size_t i = 0; i < sizeof outcomes / sizeof *outcomes; i++)
        totals->accesses += report_number(route, outcomes[i]);
    totals->bytes += report_number(route, "bytes");
}

static void add_executor(struct totals *totals, json_t *executor, json_t *responses) {
    /* A request is active before its thread has started, and a lowered limit takes time to hold. */
    long long busy = report_number(executor, "active");
    long long idle = MAX(0, report_number(executor, "threads") - busy);
    totals->busy += busy;
    totals->idle += idle;
    totals->unstarted += MAX(0, report_number(executor, "settings.MaxThreads.value") - busy - idle);

    const char *name;
    json_t *route;
    json_object_foreach (json_object_get(executor, "routes"), name, route) {
        if (json_object_get(responses, name)) /* a background job has no responses */
            totals->duration_us += report_number(route, "run_time.sum_us");
    }
}

static struct totals add_up(json_t *report) {
    struct totals totals = {0};
    json_t *responses = json_object_get(report, "responses"), *member;
    const char *name;
    json_object_foreach (responses, name, member)
        add_responses(&totals, member);
    json_object_foreach (json_object_get(report, "executors"), name, member) {
        if (!report_is_module_pool(member))
            add_executor(&totals, member, responses);
    }
    return totals;
}

/* Avoids %f, which would follow a locale that another module has set. */
static void write_ratio(FILE *out, const char *name, double amount, long long per) {
    long long thousandths = per > 0 ? (long long)(amount * 1000 / (double)per) : 0;
    fprintf(out, "%s: %lld.%03lld\n", name, thousandths / 1000, thousandths % 1000);
}

static void write_slots(FILE *out, char state, long long count) {
    while (count-- > 0)
        fputc(state, out);
}

int httpd_fields_write(FILE *out, json_t *report) {
    struct totals totals = add_up(report);
    long long serving_ms = report_number(report, "serving_ms");
    json_t *draining = json_object_get(report, "draining");

    fprintf(out, "ServerVersion: eagerd/%s\n", report_text(report, "version"));
    fprintf(out, "ParentServerConfigGeneration: %lld\n", report_number(report, "generation"));
    fprintf(out, "ServerUptimeSeconds: %lld\n", report_number(report, "uptime_ms") / 1000);
    fprintf(out, "Total Accesses: %lld\n", totals.accesses);
    fprintf(out, "Total kBytes: %lld\n", totals.bytes / 1024);
    fprintf(out, "Total Duration: %lld\n", totals.duration_us / 1000);
    write_ratio(out, "CPULoad", (double)report_number(report, "process.cpu_us") / 1000 * 100,
                serving_ms);
    fprintf(out, "Uptime: %lld\n", serving_ms / 1000);
    write_ratio(out, "ReqPerSec", (double)totals.accesses * 1000, serving_ms);
    write_ratio(out, "BytesPerSec", (double)totals.bytes * 1000, serving_ms);
    write_ratio(out, "BytesPerReq", (double)totals.bytes, totals.accesses);
    write_ratio(out, "DurationPerReq", (double)totals.duration_us / 1000, totals.accesses);
    fprintf(out, "BusyWorkers: %lld\nIdleWorkers: %lld\n", totals.busy, totals.idle);

    /* httpd puts this last, but some versions of collectd read only the first 16 lines. */
    fputs("Scoreboard: ", out);
    write_slots(out, 'W', totals.busy);
    write_slots(out, '_', totals.idle);
    write_slots(out, '.', totals.unstarted);
    fprintf(out, "\nProcesses: %zu\n", 1 + json_array_size(draining));
    fprintf(out, "Stopping: %zu\n", json_array_size(draining));
    fprintf(out, "ConnsTotal: %lld\n", report_number(report, "connections.open"));
    return 0;
}

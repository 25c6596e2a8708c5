/* Builds the supervisor's part of the report. Scripts rely on its fields, which
 * docs/reference/report.md lists. */
#include "supervisor/status/report.h"

#include "base/clock.h"
#include "ipc/report_head.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/centres/centres.h"
#include "supervisor/children/front_child.h"

enum {
    /* Per generation. The figures are passed on to another generation, whose IPC socket has a
     * limit.
     */
    MAX_FIGURES_BYTES = 1 << 20
};

static bool fits(const json_t *figures) {
    return json_dumpb(figures, NULL, 0, JSON_COMPACT) <= MAX_FIGURES_BYTES;
}

static json_t *executor_from_load_sample(json_t *load_sample) {
    json_t *routes = json_object(), *threads;
    const char *name;
    json_object_foreach (json_object_get(load_sample, "routes"), name, threads) {
        json_object_set_new(routes, name, json_pack("{s:O}", "active", threads));
    }
    return json_pack("{s:I, s:I, s:I, s:b, s:o}", "active",
                     (json_int_t)json_integer_at(load_sample, "active"), "queued",
                     (json_int_t)json_integer_at(load_sample, "queued"), "stuck_now",
                     (json_int_t)json_integer_at(load_sample, "stuck"), "stalled",
                     json_integer_at(load_sample, "stalled") > 0, "routes", routes);
}

static json_t *figures_from_load_sample(const struct child *child) {
    json_t *executors = json_object(), *load_sample;
    const char *name;
    json_object_foreach (json_object_get(child->load_sample, "executors"), name, load_sample) {
        json_object_set_new(executors, name, executor_from_load_sample(load_sample));
    }
    if (!fits(executors))
        json_object_clear(executors);
    return json_pack("{s:o}", "executors", executors);
}

/* A generation that has not answered is described from its last load sample, which has no
 * counters. */
static json_t *describe_one_draining(const struct child *child, json_t *answer) {
    json_t *entry = json_pack("{s:i, s:i, s:I, s:b}", "generation", child->number, "pid",
                              child->process.pid, "draining_ms",
                              (json_int_t)(clock_ms() - child->stage_ms), "failed", child->failed);
    json_t *figures =
        answer && fits(answer) ? json_incref(answer) : figures_from_load_sample(child);
    json_object_update_missing(entry, figures);
    json_decref(figures);
    /* The front has these now, but scripts for 1.0 read them. */
    json_object_set_new(entry, "connections", describe_no_connections());
    json_object_set_new(entry, "certificates", json_object());
    return entry;
}

/* `answers` has the status of each generation that has answered the query. */
static json_t *describe_draining(struct supervisor *supervisor, const struct child *reporter,
                                 const json_t *answers) {
    json_t *all = json_array();
    list_each (link, &supervisor->children) {
        const struct child *child = child_of(link);
        if (is_draining(child, reporter))
            json_array_append_new(all, describe_one_draining(child, answer_of(answers, child)));
    }
    return all;
}

static json_t *describe_server(struct supervisor *supervisor, const struct child *reporter,
                               const json_t *answers) {
    return json_pack("{s:i, s:I, s:I, s:I, s:b, s:o, s:O, s:o, s:o, s:o}", "supervisor_pid",
                     getpid(), "reloads", (json_int_t)supervisor->reloads, "failed_reloads",
                     (json_int_t)supervisor->failed_reloads, "crashes",
                     (json_int_t)supervisor->crashes, "can_roll_back", supervisor->previous != NULL,
                     "draining", describe_draining(supervisor, reporter, answers), "deploys",
                     supervisor->deploy_history, "alarms",
                     alarms_describe(supervisor->alarms, has_outage(supervisor)), "notifiers",
                     alarms_describe_notifiers(supervisor->alarms), "centres",
                     centres_describe(supervisor->centres));
}

static json_t *describe_settings(const struct child *child) {
    struct base_config base = {.config = &child->snapshot->config};
    json_t *all = json_array();
    for (size_t i = 0; i < base.config->executor_count; i++)
        json_array_append_new(all, layers_describe(&child->supervisor->layers, base, i));
    return all;
}

/* The front's latest answer, in which the open connections include those of retiring fronts. */
static json_t *describe_front(const struct supervisor *supervisor) {
    const struct front_child *front = serving_front(supervisor);
    if (!front)
        return json_object();
    if (!front->last_answer)
        return json_pack("{s:{s:i}}", "front", "pid", front->child.process.pid);
    json_t *answer = json_deep_copy(front->last_answer);
    json_t *connections = json_object_get(answer, "connections");
    list_each (link, &supervisor->fronts) {
        const struct front_child *other = front_of(link);
        if (other != front && front_takes_commands(other))
            json_put_integer(connections, "open",
                             json_integer_at(connections, "open") + other->connections);
    }
    return answer;
}

static const char *state_of(const struct supervisor *supervisor, const json_t *answers) {
    const struct front_child *front = serving_front(supervisor);
    if (supervisor->stop_requested)
        return "stopping";
    if (!supervisor->serving || !front)
        return supervisor->current ? "respawning" : "starting";
    return answer_of(answers, supervisor->serving) && answer_of(answers, &front->child)
               ? "serving"
               : "not answering";
}

json_t *report_for_eagerctl(struct supervisor *supervisor, const json_t *answers) {
    const struct child *serving = supervisor->serving;
    json_t *own = serving ? answer_of(answers, serving) : NULL;
    json_t *status = report_head(serving ? serving->number : supervisor->last_number,
                                 serving ? json_integer(serving->process.pid) : json_null(),
                                 state_of(supervisor, answers), supervisor->started_ms);
    json_object_update_new(status, describe_server(supervisor, serving, answers));
    if (own) {
        report_add_settings(own, describe_settings(serving));
        json_object_update_missing(status, own);
    }
    json_t *front = describe_front(supervisor);
    report_add_front(status, front);
    json_decref(front);
    return status;
}

void report_send_overview(struct child *child, const json_t *answers) {
    struct supervisor *supervisor = child->supervisor;
    json_t *requests = json_array();
    list_each (link, &supervisor->children) {
        if (is_draining(child_of(link), child))
            json_array_extend(requests, json_object_get(child_of(link)->load_sample, "requests"));
    }
    ipc_send(&child->ipc, json_pack("{s:s, s:I, s:o, s:o, s:o, s:o}", "type", "overview",
                                    "started_ms", (json_int_t)supervisor->started_ms, "server",
                                    describe_server(supervisor, child, answers), "settings",
                                    describe_settings(child), "requests", requests, "front",
                                    describe_front(supervisor)));
}

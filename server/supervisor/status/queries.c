/* Takes each query through its steps. A generation that does not answer in time is named in the
 * result, and delays it no further. */
#include "supervisor/status/queries.h"

#include "base/clock.h"
#include "base/must.h"
#include "ipc/stack_lines.h"
#include "supervisor/children/front_child.h"
#include "supervisor/children/tracing.h"
#include "supervisor/status/report.h"
#include "supervisor/status/stacks.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    REPLACEMENT_WAIT_MS = 3000,
    ANSWER_WAIT_MS = 2000,
    OVERVIEW_WAIT_MS = 100, /* well below the timeout of the generation that has asked */
    MAX_ATTEMPTS = 3,       /* at stacks, if every handler returns while they are taken */
};

struct query {
    struct list link;
    struct client *client; /* NULL for QUERY_STUCK and QUERY_OVERVIEW */
    unsigned reporter;     /* for QUERY_OVERVIEW, the number of the generation that has asked */
    enum query_kind kind;
    int64_t id; /* 0 until it is asked */
    int64_t deadline_ms;
    json_t *answers; /* by answer_key */
    json_t *result;  /* for QUERY_SYNC */

    /* Stacks take three steps: ask what runs, trace it, and ask again. The last step finds the
     * requests that have ended meanwhile, whose threads may have been traced inside another
     * request. */
    enum {
        ASKING,
        TRACING,
        ASKING_AGAIN,
    } step;
    unsigned traces; /* tracers still running */
    unsigned attempts;
    json_t *traced;
};

static struct query *query_of(struct list *link) {
    return container_of(link, struct query, link);
}

static struct query *add(struct supervisor *supervisor, struct client *client,
                         enum query_kind kind) {
    struct query *query = must(malloc(sizeof *query));
    *query = (struct query){.client = client,
                            .kind = kind,
                            .deadline_ms = clock_ms() + REPLACEMENT_WAIT_MS,
                            .answers = json_object(),
                            .traced = json_array()};
    list_append(&supervisor->queries, &query->link);
    return query;
}

void query_begin(struct client *client, enum query_kind kind) {
    add(client->supervisor, client, kind);
}

void query_sync(struct client *client, json_t *result) {
    add(client->supervisor, client, QUERY_SYNC)->result = result;
}

/* Stuck requests that are reported while a tracer is running share the next tracer. */
void query_stuck_stacks(struct child *child, json_t *requests) {
    struct supervisor *supervisor = child->supervisor;
    requests_add_generation(requests, child->number, child->process.pid);
    list_each (link, &supervisor->queries) {
        const struct query *other = query_of(link);
        if (other->kind == QUERY_STUCK && other->step == TRACING &&
            json_array_extend(json_object_get(answer_of(other->answers, child), "requests"),
                              requests) == 0)
            return;
    }
    struct query *query = add(supervisor, NULL, QUERY_STUCK);
    query->step = TRACING;
    json_object_set_new(query->answers, answer_key(child).text,
                        json_pack("{s:O}", "requests", requests));
}

void query_overview(struct child *child) {
    list_each (link, &child->supervisor->queries) {
        if (query_of(link)->kind == QUERY_OVERVIEW && query_of(link)->reporter == child->number)
            return;
    }
    add(child->supervisor, NULL, QUERY_OVERVIEW)->reporter = child->number;
}

/* ---- Asking ---- */

static bool is_asked(const struct query *query, const struct child *child) {
    if (query->kind == QUERY_OVERVIEW &&
        (child->number == query->reporter || !is_draining(child, NULL)))
        return false;
    return child->number && !child->ended && !child->killed && child->stage != CHILD_CLOSING &&
           (query->kind != QUERY_SYNC || child == child->supervisor->serving);
}

/* A generation that began to serve after the query was sent is not awaited: child_serve has set its
 * `last_answer_id` to at least this id. */
static bool is_awaited(const struct query *query, const struct child *child) {
    return is_asked(query, child) && child->last_answer_id < query->id;
}

/* The front, if the query needs its figures. */
static struct child *asked_front(const struct supervisor *supervisor, const struct query *query) {
    struct front_child *front = serving_front(supervisor);
    bool is_report = query->kind == QUERY_STATUS || query->kind == QUERY_OVERVIEW;
    return is_report && front && front->child.stage != CHILD_CLOSING ? &front->child : NULL;
}

static void send_question(struct child *child, const struct query *query, const char *about) {
    if (child->ipc.output.size < 1 << 20)
        ipc_send(&child->ipc, json_pack("{s:s, s:I, s:s}", "type", "ask", "id",
                                        (json_int_t)query->id, "about", about));
}

static void ask(struct supervisor *supervisor, struct query *query) {
    static const char *const ABOUT[] = {
        [QUERY_STATUS] = "status",  [QUERY_REQUESTS] = "requests", [QUERY_STACKS] = "requests",
        [QUERY_STUCK] = "requests", [QUERY_OVERVIEW] = "status",   [QUERY_SYNC] = "nothing"};
    query->id = ++supervisor->last_query_id;
    query->deadline_ms =
        clock_ms() + (query->kind == QUERY_OVERVIEW ? OVERVIEW_WAIT_MS : ANSWER_WAIT_MS);
    json_object_clear(query->answers);
    list_each (link, &supervisor->children) {
        if (is_asked(query, child_of(link)))
            send_question(child_of(link), query, ABOUT[query->kind]);
    }
    struct child *front = asked_front(supervisor, query);
    if (front)
        send_question(front, query, ABOUT[query->kind]);
}

void queries_take_answer(struct child *child, const json_t *message) {
    json_t *body = json_object_get(message, "body");
    child->last_answer_id = json_integer_at(message, "id");
    requests_add_generation(json_object_get(body, "requests"), child->number, child->process.pid);
    list_each (link, &child->supervisor->queries) {
        if (query_of(link)->id == child->last_answer_id)
            json_object_set(query_of(link)->answers, answer_key(child).text, body);
    }
}

static json_t *silent_generations(struct supervisor *supervisor, const struct query *query) {
    json_t *numbers = json_array();
    list_each (link, &supervisor->children) {
        if (is_awaited(query, child_of(link)))
            json_array_append_new(numbers, json_integer(child_of(link)->number));
    }
    return numbers;
}

static bool has_its_answers(struct supervisor *supervisor, const struct query *query) {
    const struct child *front = asked_front(supervisor, query);
    if (front && front->last_answer_id < query->id)
        return clock_ms() >= query->deadline_ms;
    list_each (link, &supervisor->children) {
        if (is_awaited(query, child_of(link)))
            return clock_ms() >= query->deadline_ms;
    }
    return true;
}

/* ---- The kinds of query. Each advance function returns the result, or NULL until there is one.
 * ---- */

/* Whether the child began to serve only after the query was sent. */
static bool has_missed(const struct query *query, const struct child *child) {
    return child->last_answer_id >= query->id && !answer_of(query->answers, child);
}

/* Waits for a serving generation and a front, and asks again if a reload or a crash has replaced
 * one that was asked. */
static json_t *advance_status(struct supervisor *supervisor, struct query *query) {
    const struct child *serving = supervisor->stopping ? NULL : supervisor->serving;
    const struct child *front = asked_front(supervisor, query);
    if ((!serving || !front) && !supervisor->stopping && clock_ms() < query->deadline_ms)
        return NULL;
    if (!query->id || (serving && is_asked(query, serving) && has_missed(query, serving)) ||
        (front && has_missed(query, front)))
        ask(supervisor, query);
    return has_its_answers(supervisor, query) ? report_for_eagerctl(supervisor, query->answers)
                                              : NULL;
}

static json_t *all_requests(struct supervisor *supervisor, const struct query *query) {
    json_t *all = json_array();
    list_each (link, &supervisor->children) {
        json_array_extend(all,
                          json_object_get(answer_of(query->answers, child_of(link)), "requests"));
    }
    return all;
}

static void on_traced(struct child *child, json_t *requests, void *argument) {
    (void)child;
    struct query *query = argument;
    json_array_extend(query->traced, requests);
    query->traces--;
}

/* One tracer at a time for each generation, since two could not stop the same thread. */
static bool trace_all(struct supervisor *supervisor, struct query *query) {
    bool waits = false;
    list_each (link, &supervisor->children) {
        struct child *child = child_of(link);
        json_t *requests = json_object_get(answer_of(query->answers, child), "requests");
        if (json_array_size(requests) == 0 || child->ended)
            continue;
        waits = true;
        if (child->traces > 0)
            continue;
        query->traces++;
        tracing_start(child, json_incref(requests), on_traced, query);
        json_object_del(query->answers, answer_key(child).text);
    }
    return !waits && query->traces == 0;
}

/* A key that identifies a request. Its id would not do, since clients can choose that. */
static struct answer_key identity_of(const json_t *request) {
    struct answer_key key;
    snprintf(key.text, sizeof key.text, "%" PRId64 "%.1s%" PRId64,
             json_integer_at(request, "generation"), json_text_at(request, "kind"),
             json_integer_at(request, "number"));
    return key;
}

/* A stuck request is logged even without its stack. */
static json_t *still_running(struct supervisor *supervisor, const struct query *query) {
    json_t *running = all_requests(supervisor, query), *ids = json_object(), *kept = json_array(),
           *request;
    size_t index;
    json_array_foreach (running, index, request) {
        json_object_set_new(ids, identity_of(request).text, json_true());
    }
    json_array_foreach (query->traced, index, request) {
        bool runs = json_object_get(ids, identity_of(request).text) != NULL;
        if (!runs) {
            json_object_del(request, "frames");
            json_object_set_new(request, "problem",
                                json_string("the handler ended before it was taken"));
        }
        if (runs || query->kind == QUERY_STUCK)
            json_array_append(kept, request);
    }
    json_decref(running);
    json_decref(ids);
    return kept;
}

static json_t *advance_stacks(struct supervisor *supervisor, struct query *query) {
    for (;;) {
        if (query->step != ASKING_AGAIN) {
            query->step = TRACING;
            client_progress(query->client, "the stacks to be taken");
            if (!trace_all(supervisor, query))
                return NULL;
            query->step = ASKING_AGAIN;
            if (json_array_size(query->traced) > 0)
                ask(supervisor, query);
        }
        if (!has_its_answers(supervisor, query))
            return NULL;
        json_t *kept = still_running(supervisor, query), *running = all_requests(supervisor, query);
        size_t ended = json_array_size(query->traced) - json_array_size(kept);
        bool all_have_ended =
            ended > 0 && json_array_size(kept) == 0 && json_array_size(running) > 0;
        json_decref(running);
        if (!all_have_ended || ++query->attempts == MAX_ATTEMPTS)
            return json_pack("{s:o, s:I}", "stacks", stacks_group(kept), "ended_meanwhile",
                             (json_int_t)ended);
        json_decref(kept);
        json_array_clear(query->traced);
        query->step = ASKING;
    }
}

/* The result goes to the generation that has asked, unless it has ended meanwhile. */
static json_t *send_overview(struct supervisor *supervisor, const struct query *query) {
    list_each (link, &supervisor->children) {
        if (child_of(link)->number == query->reporter && !child_of(link)->ended)
            report_send_overview(child_of(link), query->answers);
    }
    return json_null();
}

static json_t *advance(struct supervisor *supervisor, struct query *query) {
    if (query->kind == QUERY_STATUS)
        return advance_status(supervisor, query);
    if (!query->id && query->kind != QUERY_STUCK)
        ask(supervisor, query);
    if (!has_its_answers(supervisor, query))
        return NULL;
    if (query->kind == QUERY_OVERVIEW)
        return send_overview(supervisor, query);
    json_t *result = query->result;
    if (query->kind == QUERY_REQUESTS)
        result = json_pack("{s:o}", "requests", all_requests(supervisor, query));
    else if (query->kind != QUERY_SYNC)
        result = advance_stacks(supervisor, query);
    if (result)
        json_object_set_new(result, "not_answering", silent_generations(supervisor, query));
    return result;
}

void queries_review(struct supervisor *supervisor) {
    list_each (link, &supervisor->queries) {
        struct query *query = query_of(link);
        json_t *result = advance(supervisor, query);
        if (!result)
            continue;
        if (query->kind == QUERY_STUCK)
            stacks_log_stuck(json_object_get(result, "stacks"));
        client_answer(query->client, result);
        list_remove(link);
        json_decref(query->answers);
        json_decref(query->traced);
        free(query);
    }
}

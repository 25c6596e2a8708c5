/* A generation that does not answer in time is named, and holds nothing up. */
#include "supervisor/status/queries.h"

#include "base/clock.h"
#include "base/must.h"
#include "ipc/stack_lines.h"
#include "supervisor/status/draining.h"
#include "supervisor/status/report.h"
#include "supervisor/status/stacks.h"
#include "supervisor/children/tracing.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    REPLACEMENT_WAIT_MS = 3000,
    ANSWER_WAIT_MS = 2000,
    OVERVIEW_WAIT_MS = 100, /* well below the patience of the generation that has asked */
    MAX_ATTEMPTS = 3,       /* at stacks, if every handler returns while they are taken */
};

struct inquiry {
    struct list link;
    struct client *client; /* NULL for TOPIC_STUCK and TOPIC_OVERVIEW */
    unsigned reporter;     /* for TOPIC_OVERVIEW, the number of the generation that has asked */
    enum topic topic;
    int64_t id; /* 0 until it is asked */
    int64_t deadline_ms;
    json_t *answers; /* by generation number */
    json_t *result;  /* for TOPIC_NOTHING */

    /* Stacks take three steps: ask what runs, trace it, and ask again. A thread whose request ended
     * meanwhile may have been traced inside another. */
    enum {
        ASKING,
        TRACING,
        ASKING_AGAIN,
    } step;
    unsigned traces; /* under way */
    unsigned attempts;
    json_t *traced;
};

static struct inquiry *inquiry_of(struct list *link) {
    return container_of(link, struct inquiry, link);
}

static struct inquiry *add(struct supervisor *supervisor, struct client *client, enum topic topic) {
    struct inquiry *inquiry = must(malloc(sizeof *inquiry));
    *inquiry = (struct inquiry){.client = client,
                                .topic = topic,
                                .deadline_ms = clock_ms() + REPLACEMENT_WAIT_MS,
                                .answers = json_object(),
                                .traced = json_array()};
    list_append(&supervisor->inquiries, &inquiry->link);
    return inquiry;
}

void inquiry_begin(struct client *client, enum topic topic) {
    add(client->supervisor, client, topic);
}

void inquiry_confirm(struct client *client, json_t *result) {
    add(client->supervisor, client, TOPIC_NOTHING)->result = result;
}

/* Those that come while a tracer is at work share the next one. */
void inquiry_about_stuck(struct child *child, json_t *requests) {
    struct supervisor *supervisor = child->supervisor;
    requests_stamp(requests, child->number, child->process.pid);
    list_each (link, &supervisor->inquiries) {
        const struct inquiry *other = inquiry_of(link);
        if (other->topic == TOPIC_STUCK && other->step == TRACING &&
            json_array_extend(json_object_get(answer_of(other->answers, child), "requests"),
                              requests) == 0)
            return;
    }
    struct inquiry *inquiry = add(supervisor, NULL, TOPIC_STUCK);
    inquiry->step = TRACING;
    json_object_set_new(inquiry->answers, answer_key(child).text,
                        json_pack("{s:O}", "requests", requests));
}

void inquiry_for_overview(struct child *child) {
    list_each (link, &child->supervisor->inquiries) {
        if (inquiry_of(link)->topic == TOPIC_OVERVIEW &&
            inquiry_of(link)->reporter == child->number)
            return;
    }
    add(child->supervisor, NULL, TOPIC_OVERVIEW)->reporter = child->number;
}

/* ---- Asking ---- */

static bool is_asked(const struct inquiry *inquiry, const struct child *child) {
    if (inquiry->topic == TOPIC_OVERVIEW &&
        (child->number == inquiry->reporter || !is_draining(child, NULL)))
        return false;
    return child->number && !child->ended && !child->killed && child->stage != CHILD_CLOSING &&
           (inquiry->topic != TOPIC_NOTHING || child == child->supervisor->serving);
}

/* One that began to serve after the question was put has a later `last_answer`. */
static bool is_awaited(const struct inquiry *inquiry, const struct child *child) {
    return is_asked(inquiry, child) && child->last_answer < inquiry->id;
}

static void ask(struct supervisor *supervisor, struct inquiry *inquiry) {
    static const char *const ABOUT[] = {
        [TOPIC_STATUS] = "status",  [TOPIC_REQUESTS] = "requests", [TOPIC_STACKS] = "requests",
        [TOPIC_STUCK] = "requests", [TOPIC_OVERVIEW] = "status",   [TOPIC_NOTHING] = "nothing"};
    inquiry->id = ++supervisor->last_inquiry;
    inquiry->deadline_ms =
        clock_ms() + (inquiry->topic == TOPIC_OVERVIEW ? OVERVIEW_WAIT_MS : ANSWER_WAIT_MS);
    json_object_clear(inquiry->answers);
    list_each (link, &supervisor->children) {
        struct child *child = child_of(link);
        if (is_asked(inquiry, child) && child->channel.output.size < 1 << 20)
            channel_send(&child->channel,
                         json_pack("{s:s, s:I, s:s}", "type", "ask", "id", (json_int_t)inquiry->id,
                                   "about", ABOUT[inquiry->topic]));
    }
}

void inquiry_take_answer(struct child *child, const json_t *message) {
    json_t *body = json_object_get(message, "body");
    child->last_answer = json_integer_at(message, "id");
    requests_stamp(json_object_get(body, "requests"), child->number, child->process.pid);
    list_each (link, &child->supervisor->inquiries) {
        if (inquiry_of(link)->id == child->last_answer)
            json_object_set(inquiry_of(link)->answers, answer_key(child).text, body);
    }
}

static json_t *silent_ones(struct supervisor *supervisor, const struct inquiry *inquiry) {
    json_t *numbers = json_array();
    list_each (link, &supervisor->children) {
        if (is_awaited(inquiry, child_of(link)))
            json_array_append_new(numbers, json_integer(child_of(link)->number));
    }
    return numbers;
}

static bool has_its_answers(struct supervisor *supervisor, const struct inquiry *inquiry) {
    list_each (link, &supervisor->children) {
        if (is_awaited(inquiry, child_of(link)))
            return clock_ms() >= inquiry->deadline_ms;
    }
    return true;
}

/* ---- The topics. Each returns the result, or NULL if that is yet to come. ---- */

/* A reload or a crash may come before the question, or between it and the answers. */
static json_t *pursue_status(struct supervisor *supervisor, struct inquiry *inquiry) {
    const struct child *serving = supervisor->stopping ? NULL : supervisor->serving;
    if (!serving && !supervisor->stopping && clock_ms() < inquiry->deadline_ms)
        return NULL;
    if (!inquiry->id || (serving && is_asked(inquiry, serving) && !is_awaited(inquiry, serving) &&
                         !answer_of(inquiry->answers, serving)))
        ask(supervisor, inquiry);
    return has_its_answers(supervisor, inquiry) ? overview_join(supervisor, inquiry->answers)
                                                : NULL;
}

static json_t *all_requests(struct supervisor *supervisor, const struct inquiry *inquiry) {
    json_t *all = json_array();
    list_each (link, &supervisor->children) {
        json_array_extend(all,
                          json_object_get(answer_of(inquiry->answers, child_of(link)), "requests"));
    }
    return all;
}

static void on_traced(struct child *child, json_t *requests, void *argument) {
    (void)child;
    struct inquiry *inquiry = argument;
    json_array_extend(inquiry->traced, requests);
    inquiry->traces--;
}

/* One tracer at a time for each generation, since two could not stop the same thread. */
static bool trace_all(struct supervisor *supervisor, struct inquiry *inquiry) {
    bool waits = false;
    list_each (link, &supervisor->children) {
        struct child *child = child_of(link);
        json_t *requests = json_object_get(answer_of(inquiry->answers, child), "requests");
        if (json_array_size(requests) == 0 || child->ended)
            continue;
        waits = true;
        if (child->traces > 0)
            continue;
        inquiry->traces++;
        tracing_start(child, json_incref(requests), on_traced, inquiry);
        json_object_del(inquiry->answers, answer_key(child).text);
    }
    return !waits && inquiry->traces == 0;
}

/* Not the id, which clients can choose. */
static struct answer_key identity_of(const json_t *request) {
    struct answer_key key;
    snprintf(key.text, sizeof key.text, "%" PRId64 "%.1s%" PRId64,
             json_integer_at(request, "generation"), json_text_at(request, "kind"),
             json_integer_at(request, "number"));
    return key;
}

/* A stuck request is logged even without its stack. */
static json_t *still_running(struct supervisor *supervisor, const struct inquiry *inquiry) {
    json_t *running = all_requests(supervisor, inquiry), *ids = json_object(), *kept = json_array(),
           *request;
    size_t index;
    json_array_foreach (running, index, request) {
        json_object_set_new(ids, identity_of(request).text, json_true());
    }
    json_array_foreach (inquiry->traced, index, request) {
        bool runs = json_object_get(ids, identity_of(request).text) != NULL;
        if (!runs) {
            json_object_del(request, "frames");
            json_object_set_new(request, "problem",
                                json_string("the handler ended before it was taken"));
        }
        if (runs || inquiry->topic == TOPIC_STUCK)
            json_array_append(kept, request);
    }
    json_decref(running);
    json_decref(ids);
    return kept;
}

static json_t *pursue_stacks(struct supervisor *supervisor, struct inquiry *inquiry) {
    for (;;) {
        if (inquiry->step != ASKING_AGAIN) {
            inquiry->step = TRACING;
            client_note(inquiry->client, "the stacks to be taken");
            if (!trace_all(supervisor, inquiry))
                return NULL;
            inquiry->step = ASKING_AGAIN;
            if (json_array_size(inquiry->traced) > 0)
                ask(supervisor, inquiry);
        }
        if (!has_its_answers(supervisor, inquiry))
            return NULL;
        json_t *kept = still_running(supervisor, inquiry),
               *running = all_requests(supervisor, inquiry);
        size_t ended = json_array_size(inquiry->traced) - json_array_size(kept);
        bool in_vain = ended > 0 && json_array_size(kept) == 0 && json_array_size(running) > 0;
        json_decref(running);
        if (!in_vain || ++inquiry->attempts == MAX_ATTEMPTS)
            return json_pack("{s:o, s:I}", "stacks", stacks_group(kept), "ended_meanwhile",
                             (json_int_t)ended);
        json_decref(kept);
        json_array_clear(inquiry->traced);
        inquiry->step = ASKING;
    }
}

/* Its result goes to the generation that has asked, unless that has ended meanwhile. */
static json_t *send_overview(struct supervisor *supervisor, const struct inquiry *inquiry) {
    list_each (link, &supervisor->children) {
        if (child_of(link)->number == inquiry->reporter && !child_of(link)->ended)
            overview_send(child_of(link), inquiry->answers);
    }
    return json_null();
}

static json_t *pursue(struct supervisor *supervisor, struct inquiry *inquiry) {
    if (inquiry->topic == TOPIC_STATUS)
        return pursue_status(supervisor, inquiry);
    if (!inquiry->id && inquiry->topic != TOPIC_STUCK)
        ask(supervisor, inquiry);
    if (!has_its_answers(supervisor, inquiry))
        return NULL;
    if (inquiry->topic == TOPIC_OVERVIEW)
        return send_overview(supervisor, inquiry);
    json_t *result = inquiry->result;
    if (inquiry->topic == TOPIC_REQUESTS)
        result = json_pack("{s:o}", "requests", all_requests(supervisor, inquiry));
    else if (inquiry->topic != TOPIC_NOTHING)
        result = pursue_stacks(supervisor, inquiry);
    if (result)
        json_object_set_new(result, "not_answering", silent_ones(supervisor, inquiry));
    return result;
}

void inquiries_review(struct supervisor *supervisor) {
    list_each (link, &supervisor->inquiries) {
        struct inquiry *inquiry = inquiry_of(link);
        json_t *result = pursue(supervisor, inquiry);
        if (!result)
            continue;
        if (inquiry->topic == TOPIC_STUCK)
            stacks_log_stuck(json_object_get(result, "stacks"));
        client_answer(inquiry->client, result);
        list_remove(link);
        json_decref(inquiry->answers);
        json_decref(inquiry->traced);
        free(inquiry);
    }
}

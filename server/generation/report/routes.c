/* Decides which routes are listed by name, and adds up the rest.
 *
 * A route is listed if there is room when a report first sees it. The list never shrinks, so a
 * route's figures stay under one name for the whole generation, and no counter ever falls. */
#include "generation/report/routes.h"

#include "base/log.h"
#include "base/must.h"
#include "generation/report/figures.h"
#include "servlet/pipeline/no_route.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Jobs are kept apart, since they have no responses and their time is not a request's. */
static const char OTHER_ROUTES[] = "(other routes)", OTHER_TASKS[] = "(other tasks)";
/* No route begins like this, since methods are in capitals. */
static const char JOB_PREFIX[] = "task ";

/* `names` maps each name, which need not be UTF-8, to its place in their order. */
static void append_name(json_t *names, const char *name) {
    json_t *place = must(json_integer((json_int_t)json_object_size(names)));
    must(json_object_set_nocheck(names, name, place) == 0 ? place : NULL);
    json_decref(place);
}

/* ---- The list: the keys of generation.listed_routes ---- */

static int64_t room_left(const struct generation *generation) {
    return generation->config->logs.max_reported_routes -
           (int64_t)json_object_size(generation->listed_routes);
}

/* Lists the route if there is room. Returns whether it is listed. */
static bool try_to_list(struct generation *generation, const char *name) {
    if (strcmp(name, no_route.label) == 0 || json_object_get(generation->listed_routes, name))
        return true;
    if (room_left(generation) == 0)
        return false;
    append_name(generation->listed_routes, name);
    return true;
}

struct candidate {
    const char *name;
    int64_t submitted;
    size_t lane;
};

static int busiest_first(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->submitted != b->submitted)
        return a->submitted < b->submitted ? 1 : -1;
    return (a->lane > b->lane) - (a->lane < b->lane);
}

static void list_busiest(struct generation *generation) {
    const struct site *site = &generation->site;
    struct candidate *all = must(calloc(site->lane_count, sizeof *all));
    struct lane_stats lane;
    for (size_t i = 0; i < site->config->executor_count; i++) {
        struct executor *executor = site->executors[i];
        for (size_t at = 0; executor && executor_next_lane(executor, &at, &lane); at++)
            all[at] = (struct candidate){lane.name, all[at].submitted + lane.tasks.submitted, at};
    }
    qsort(all, site->lane_count, sizeof *all, busiest_first);
    for (size_t i = 0; i < site->lane_count && all[i].submitted > 0; i++)
        try_to_list(generation, all[i].name);
    free(all);
}

/* The name under which the lane's figures are reported. */
static const char *reported_name(struct route_listing *listing, size_t lane, const char *name) {
    if (try_to_list(listing->generation, name))
        return name;
    listing->is_unlisted[lane] = true;
    return strncmp(name, JOB_PREFIX, strlen(JOB_PREFIX)) == 0 ? OTHER_TASKS : OTHER_ROUTES;
}

struct route_listing routes_begin(struct generation *generation) {
    size_t lane_count = generation->site.lane_count;
    if (!generation->listed_routes)
        generation->listed_routes = must(json_object());
    /* Also if all would fit: names that were stored amid the report's objects would keep their
     * pages resident. */
    if (room_left(generation) > 0)
        list_busiest(generation);
    return (struct route_listing){generation, must(calloc(lane_count, sizeof(bool)))};
}

int64_t routes_end(struct route_listing *listing) {
    static bool has_logged;
    int64_t count = 0;
    for (size_t i = 0; i < listing->generation->site.lane_count; i++)
        count += listing->is_unlisted[i];
    free(listing->is_unlisted);
    if (count > 0 && !has_logged)
        log_core(LEVEL_NOTICE,
                 "more than %" PRId64 " routes and jobs are in use, so reports and metrics add up "
                 "the rest as %s and %s; to list more, raise MaxReportedRoutes",
                 listing->generation->config->logs.max_reported_routes, OTHER_ROUTES, OTHER_TASKS);
    has_logged |= count > 0;
    return count;
}

/* ---- Sums by name. Routes of two mounts can have the same name, too. ---- */

struct sum {
    const char *name;
    struct lane_stats *work;
    int64_t by_class[LAST_CLASS + 1], bytes; /* of the responses */
};

struct sums {
    struct arena arena;
    struct sum *all;
    size_t count;
    json_t *indexes; /* into `all`, by name */
};

/* Valid until the next call. */
static struct sum *sum_for(struct sums *sums, const char *name) {
    const json_t *index = json_object_get(sums->indexes, name);
    if (index)
        return &sums->all[json_integer_value(index)];
    append_name(sums->indexes, name);
    struct sum *sum = ARENA_ADD(&sums->arena, sums->all, sums->count);
    *sum = (struct sum){.name = name};
    return sum;
}

/* Frees `sums`. */
static json_t *describe_sums(struct sums *sums, json_t *(*describe)(const struct sum *)) {
    json_t *object = json_object();
    for (size_t i = 0; i < sums->count; i++)
        json_put_by_text(object, sums->all[i].name, describe(&sums->all[i]));
    json_decref(sums->indexes);
    arena_release(&sums->arena);
    return object;
}

/* ---- An executor's routes ---- */

static void add_histogram(struct histogram *sum, const struct histogram *part) {
    sum->count += part->count;
    sum->sum_us += part->sum_us;
    sum->max_us = MAX(sum->max_us, part->max_us);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += part->buckets[i];
}

static void add_work(struct lane_stats *sum, const struct lane_stats *part) {
    sum->tasks.submitted += part->tasks.submitted;
    sum->tasks.completed += part->tasks.completed;
    sum->tasks.rejected += part->tasks.rejected;
    sum->tasks.expired += part->tasks.expired;
    sum->tasks.cancelled += part->tasks.cancelled;
    sum->tasks.active += part->tasks.active;
    sum->tasks.queued += part->tasks.queued;
    sum->tasks.offering += part->tasks.offering;
    sum->timed_out += part->timed_out;
    add_histogram(&sum->timings.queue_wait, &part->timings.queue_wait);
    add_histogram(&sum->timings.run_time, &part->timings.run_time);
}

static json_t *describe_work(const struct sum *sum) {
    json_t *route = json_object();
    figures_put_counts(route, &sum->work->tasks);
    json_put_integer(route, "timed_out", sum->work->timed_out);
    figures_put_timings(route, &sum->work->timings);
    return route;
}

json_t *routes_describe(struct route_listing *listing, struct executor *executor) {
    struct sums sums = {.indexes = must(json_object())};
    struct lane_stats lane;
    for (size_t at = 0; executor && executor_next_lane(executor, &at, &lane); at++) {
        struct sum *sum = sum_for(&sums, reported_name(listing, at, lane.name));
        if (!sum->work)
            sum->work = must(arena_zalloc(&sums.arena, sizeof *sum->work));
        add_work(sum->work, &lane);
    }
    return describe_sums(&sums, describe_work);
}

/* ---- Responses ---- */

static json_t *describe_responses(const struct sum *sum) {
    static const char *const keys[] = {
        [CLASS_UNANSWERED] = "unanswered", [FIRST_CLASS] = "2xx", "3xx", "4xx", "5xx"};
    json_t *counts = json_object();
    for (size_t i = 0; i < array_length(keys); i++)
        if (keys[i])
            json_put_integer(counts, keys[i], sum->by_class[i]);
    json_put_integer(counts, "bytes", sum->bytes);
    return counts;
}

json_t *routes_describe_responses(struct route_listing *listing) {
    struct sums sums = {.indexes = must(json_object())};
    for (size_t at = 0; at < listing->generation->site.lane_count; at++) {
        struct lane_counts counts;
        const char *name = dispatch_count(&listing->generation->dispatch, at, &counts);
        if (!name)
            continue;
        struct sum *sum = sum_for(&sums, reported_name(listing, at, name));
        for (size_t i = 0; i < array_length(sum->by_class); i++)
            sum->by_class[i] += counts.by_class[i];
        sum->bytes += counts.bytes;
    }
    return describe_sums(&sums, describe_responses);
}

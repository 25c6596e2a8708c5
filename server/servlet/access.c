/* The built-in providers answer on the loop, so a client that they turn away costs no thread. A
 * module's may block, and are asked only if none of those lets the request in. */
#include "servlet/access.h"

#include "base/must.h"
#include "base/nearest.h"
#include "servlet/handler.h"
#include "servlet/site.h"

#include <stdlib.h>

static const char *const BUILT_IN[] = {"all", "local", "ip", "not"};

struct provision {
    const eg_provider *provider;
    struct eg_mount
        mount; /* stands for the module while its provider runs; it has no state or location */
};

/* ---- At the start ---- */

static const eg_provider *providers_of(const struct eg_module *module) {
    static const eg_provider none = {0};
    const eg_descriptor *descriptor = module->descriptor;
    return descriptor && descriptor->providers ? descriptor->providers : &none;
}

/* The first of that name. It offers the others' names to `nearest`. */
static struct provision find(const struct site *site, struct nearest *nearest) {
    for (size_t i = 0; i < site->config->module_count; i++) {
        for (const eg_provider *row = providers_of(&site->modules[i]); row->name; row++) {
            if (strcasecmp(row->name, nearest->wanted) == 0)
                return (struct provision){row, {.module = &site->modules[i]}};
            nearest_offer(nearest, row->name);
        }
    }
    return (struct provision){0};
}

static void check_row(const struct site *site, const struct eg_module *module,
                      const eg_provider *row, struct report *report) {
    struct provision first = find(site, &(struct nearest){.wanted = row->name});
    const char *problem = row->allows ? NULL : "it has no allows function", *other = "";
    if (first.provider && first.provider != row) {
        problem = "that name is taken by module ";
        other = first.mount.module->descriptor->name;
    }
    for (size_t i = 0; i < array_length(BUILT_IN) && !problem; i++)
        if (strcasecmp(row->name, BUILT_IN[i]) == 0)
            problem = "that name is the server's";
    if (problem)
        report_add(report, module->config->place, "the provider \"%s\" of module \"%s\": %s%s",
                   row->name, module->descriptor->name, problem, other);
}

static void bind_line(struct site *site, size_t index, bool all_loaded, struct report *report) {
    const struct requirement *line = &site->config->requirements[index];
    struct nearest nearest = {.wanted = line->name.text};
    for (size_t i = 0; i < array_length(BUILT_IN) - 1; i++) /* "not" is only reserved */
        nearest_offer(&nearest, BUILT_IN[i]);
    const struct provision *found = &site->provisions[index];
    site->provisions[index] = find(site, &nearest);
    if (!found->provider && all_loaded)
        report_add(report, line->name.place,
                   "Require: \"%s\" is neither built in nor a loaded module's provider%s",
                   line->name.text,
                   strcasecmp(line->name.text, "valid-user") == 0 ||
                           strcasecmp(line->name.text, "user") == 0
                       ? "; it needs LoadModule auth_basic"
                       : nearest_hint(&nearest));
    if (!found->provider || !found->provider->check)
        return;
    current_module = found->mount.module;
    const char *problem = found->provider->check(line->words);
    current_module = NULL;
    if (problem)
        report_add(report, line->name.place, "Require %s: %s", line->name.text, problem);
}

void access_bind(struct site *site, struct report *report) {
    const struct config *config = site->config;
    bool all_loaded =
        true; /* else that error stands, and a missing provider only follows from it */
    site->provisions = must(calloc(config->requirement_count + 1, sizeof *site->provisions));
    for (size_t i = 0; i < config->module_count; i++) {
        all_loaded &= site->modules[i].descriptor != NULL;
        for (const eg_provider *row = providers_of(&site->modules[i]); row->name; row++)
            check_row(site, &site->modules[i], row, report);
    }
    for (size_t i = 0; i < config->requirement_count; i++)
        if (config->requirements[i].kind == REQUIRE_PROVIDER)
            bind_line(site, i, all_loaded, report);
}

const struct eg_module *access_module_of(const struct site *site, const struct requirement *line) {
    return site->provisions[line - site->config->requirements].mount.module;
}

/* ---- For each request ---- */

static bool is_local(const struct eg_request *request) {
    return !request->is_never_local &&
           (request->from_own_address || address_is_loopback(&request->peer));
}

int eg_set_peer(eg_request *req, const char *address) {
    union address client = req->peer;
    if (!req->is_arriving)
        return EG_ESTATE;
    if (address && !address_read(&client, address))
        return EG_EINVAL;
    if (!req->is_forwarded)
        req->proxy = req->peer;
    req->is_forwarded = true;
    /* The loopback address of a proxy on another machine is not this machine's. */
    req->is_never_local = !address || !is_local(req);
    req->from_own_address &= address_has_same_host(&client, &req->peer);
    req->peer = client;
    req->peer_text[0] = '\0';
    return 0;
}

int eg_is_forwarded(eg_request *req) {
    return req->is_forwarded;
}

static bool admits(const struct requirement *line, const struct eg_request *request) {
    for (size_t i = 0; i < line->subnet_count; i++)
        if (subnet_holds(&line->subnets[i], &request->peer))
            return true;
    return line->kind == REQUIRE_ANYBODY || (line->kind == REQUIRE_LOCAL && is_local(request));
}

static void deny(struct eg_request *request) {
    const struct requirement *first = request->location->requirements;
    request_log(request, LEVEL_INFO, "denied by the Require lines of <Location %s>, from %s:%u",
                first->path, first->name.place.file, first->name.place.line);
    response_refuse(request, (struct refusal){.status = 403});
}

enum access access_judge(struct eg_request *request) {
    const struct requirement *line = request->location->requirements;
    enum access access = line ? ACCESS_DENIED : ACCESS_GRANTED;
    for (; line; line = line->next) {
        if (admits(line, request))
            return ACCESS_GRANTED;
        if (line->kind == REQUIRE_PROVIDER)
            access = ACCESS_UNDECIDED;
    }
    if (access == ACCESS_DENIED)
        deny(request);
    return access;
}

/* A provider that does not let the request in leaves no attribute or user to be trusted later. */
static int ask(struct eg_request *request, const struct requirement *line) {
    struct site *site = request->site;
    struct provision *provision = &site->provisions[line - site->config->requirements];
    struct attribute *attributes = request->attributes;
    request->response = (struct response){0};
    request->stage_mount = &provision->mount;
    current_module = provision->mount.module;
    request->is_in_provider = true;
    int result = provision->provider->allows(request, line->words);
    request->is_in_provider = false;
    if (result != 1) {
        request->attributes = attributes;
        request->user = NULL;
    }
    return result;
}

/* Returns whether the result is one that a provider may give. */
static bool log_result(struct eg_request *request, const struct requirement *line, int result) {
    const struct word *name = &line->name;
    bool is_reply = result == EG_EREPLY && request->error.status;
    if (result == 0 || result == 1)
        return true;
    if (is_reply)
        request_log(request, request->error.status < 500 ? LEVEL_INFO : LEVEL_ERROR,
                    "\"Require %s\" at %s:%u gave error %d: %s", name->text, name->place.file,
                    name->place.line, request->error.status, request->error.cause);
    else if (result != EG_ECLOSED || !(request->give_up & NOBODY_LISTENS))
        request_log(request, LEVEL_ERROR, "\"Require %s\" at %s:%u returned %s: %s; sending 500",
                    name->text, name->place.file, name->place.line, module_result(result).text,
                    request->misuse ? request->misuse
                                    : "a provider returns 1, 0 or the result of eg_error");
    return is_reply;
}

bool access_ask_providers(struct eg_request *request) {
    struct refusal error = ACCEPTED;
    struct response reply = {0}; /* the headers that came with it */
    const struct requirement *line = request->location->requirements;
    do {
        if (line->kind != REQUIRE_PROVIDER)
            continue;
        int result = ask(request, line);
        /* A client that has had its 504 may well try again, so the handler must not start. */
        if (!log_result(request, line, result) || (request->give_up & NOBODY_LISTENS)) {
            response_refuse(request, (struct refusal){.status = 500});
            return false;
        }
        /* A provider that could not tell outranks one that said no: its key may be the right one.
         */
        if (result == EG_EREPLY && request->error.status / 100 > error.status / 100) {
            error = request->error;
            reply = request->response;
        }
        request->error = ACCEPTED;
        request->misuse = NULL;
        if (result == 1) {
            request->stage_mount = NULL;
            return true;
        }
    } while ((line = line->next));
    request->response = reply;
    request->error = error;
    if (error.status)
        response_send_error(request);
    else
        deny(request);
    return false;
}

int eg_has_require(eg_request *req) {
    return req->location->requirements != NULL;
}

/* Implements the access phases. The built-in providers answer on the loop, so a client that they
 * deny costs no thread. A module's provider may block, and is asked only if no built-in provider
 * grants access. */
#include "servlet/pipeline/access.h"

#include "servlet/loader/providers.h"
#include "servlet/output/error_response.h"
#include "servlet/request/peer.h"
#include "servlet/request/request_log.h"
#include "servlet/request/require.h"

static struct bound_provider *provider_of(const struct eg_request *request,
                                          const struct requirement *line) {
    return &request->site->providers[line - request->site->config->requirements];
}

static void deny(struct eg_request *request, const struct location_config *location) {
    const struct requirement *first = location->access.requirements;
    const char *header = peer_unread_proxy_header(request);
    request_log(request, LEVEL_INFO, "denied by the Require lines of <Location %s>, from %s:%u%s%s",
                first->path, first->name.pos.file, first->name.pos.line,
                header ? "; the client is not local, since a proxy has added " : "",
                header ? header : "");
    response_refuse(request, (struct refusal){.status = 403});
}

enum access access_judge(struct eg_request *request) {
    if (!request->location->access.requirements)
        return ACCESS_GRANTED;
    struct require_locations locations = require_locations(request->location, request->path_size);
    enum access access = ACCESS_GRANTED;
    for (size_t i = 0; i < array_length(locations.each) && access != ACCESS_DENIED; i++) {
        enum access here = require_judge(request, locations.each[i]);
        access = here == ACCESS_GRANTED ? access : here;
        if (here == ACCESS_DENIED)
            deny(request, locations.each[i]);
    }
    return access;
}

bool access_precedes_body(const struct eg_request *request) {
    struct require_locations locations = require_locations(request->location, request->path_size);
    for (size_t i = 0; i < array_length(locations.each); i++) {
        if (require_judge(request, locations.each[i]) != ACCESS_UNDECIDED)
            continue;
        for (const struct requirement *line = locations.each[i]->access.requirements; line;
             line = line->next)
            if (line->kind == REQUIRE_PROVIDER && !provider_of(request, line)->precedes_body)
                return false;
    }
    return true;
}

/* If the provider does not grant access, any attribute or user that it has set is dropped. */
static int ask(struct eg_request *request, const struct location_config *location,
               const struct requirement *line) {
    struct bound_provider *bound_provider = provider_of(request, line);
    struct attribute *attributes = request->attributes;
    const char *user = request->user;
    request->response = (struct response){0};
    request->stage_mount = &bound_provider->mount;
    current_module = bound_provider->mount.module;
    request->provider_location = location;
    request->provider_precedes_body = bound_provider->precedes_body;
    struct cleanup *earlier = request->cleanups;
    int result = bound_provider->provider->allows(request->handle, line->words);
    if (bound_provider->precedes_body) /* the body may never come, and then no handler runs */
        request_run_cleanups(request, earlier);
    request->provider_location = NULL;
    request->provider_precedes_body = false;
    if (result != 1) {
        request->attributes = attributes;
        request->user = user;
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
                    "\"Require %s\" at %s:%u gave error %d: %s", name->text, name->pos.file,
                    name->pos.line, request->error.status, request->error.cause);
    else if (result != EG_ECLOSED || !request->give_up)
        request_log(request, LEVEL_ERROR, "\"Require %s\" at %s:%u returned %s: %s; sending 500",
                    name->text, name->pos.file, name->pos.line, module_result(result).text,
                    request->misuse ? request->misuse
                                    : "a provider returns 1, 0 or the result of eg_error");
    return is_reply;
}

static bool ask_at(struct eg_request *request, const struct location_config *location) {
    struct refusal error = ACCEPTED;
    struct response reply = {0}; /* the headers that came with `error` */
    const struct requirement *line = location->access.requirements;
    do {
        if (line->kind != REQUIRE_PROVIDER)
            continue;
        int result = ask(request, location, line);
        /* A client that has had its 504 may well try again, so the handler must not start. */
        if (!log_result(request, line, result) || request->give_up) {
            response_refuse(request, (struct refusal){.status = 500});
            return false;
        }
        /* A provider's 5xx outranks another's 4xx, since the client's key may be the right one. */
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
        deny(request, location);
    return false;
}

bool access_ask_providers(struct eg_request *request) {
    struct require_locations locations = require_locations(request->location, request->path_size);
    for (size_t i = 0; i < array_length(locations.each); i++)
        if (require_judge(request, locations.each[i]) == ACCESS_UNDECIDED &&
            !ask_at(request, locations.each[i]))
            return false;
    request->is_admitted = true;
    return true;
}

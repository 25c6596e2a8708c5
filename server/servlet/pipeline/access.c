/* The built-in providers answer on the loop, so a client that they turn away costs no thread. A
 * module's may block, and are asked only if none of those lets the request in. */
#include "servlet/pipeline/access.h"

#include "base/must.h"
#include "base/nearest.h"
#include "servlet/pipeline/handler.h"
#include "servlet/request/peer.h"
#include "servlet/site.h"

#include <stdlib.h>

static const char *const BUILT_IN[] = {"all", "local", "ip", "not"};

struct provision {
    const eg_provider *provider;
    struct eg_mount
        mount; /* stands for the module while its provider runs; it has no state or location */
    bool precedes_body;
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
            if (eg_strcasecmp(row->name, nearest->wanted) == 0)
                return (struct provision){.provider = row, .mount.module = &site->modules[i]};
            nearest_offer(nearest, row->name);
        }
    }
    return (struct provision){0};
}

static void check_row(const struct site *site, const struct eg_module *module,
                      const eg_provider *row, struct diagnostics *diag) {
    struct provision first = find(site, &(struct nearest){.wanted = row->name});
    const char *problem = row->allows ? NULL : "it has no allows function", *other = "";
    if (first.provider && first.provider != row) {
        problem = "that name is taken by module ";
        other = first.mount.module->descriptor->name;
    }
    for (size_t i = 0; i < array_length(BUILT_IN) && !problem; i++)
        if (eg_strcasecmp(row->name, BUILT_IN[i]) == 0)
            problem = "that name is the server's";
    if (problem)
        diag_add(diag, module->config->pos, "the provider \"%s\" of module \"%s\": %s%s", row->name,
                 module->descriptor->name, problem, other);
}

static void bind_line(struct site *site, size_t index, bool all_loaded, struct diagnostics *diag) {
    const struct requirement *line = &site->config->requirements[index];
    struct nearest nearest = {.wanted = line->name.text};
    for (size_t i = 0; i < array_length(BUILT_IN) - 1; i++) /* "not" is only reserved */
        nearest_offer(&nearest, BUILT_IN[i]);
    const struct provision *found = &site->provisions[index];
    site->provisions[index] = find(site, &nearest);
    if (!found->provider && all_loaded)
        diag_add(diag, line->name.pos,
                 "Require: \"%s\" is neither built in nor a loaded module's provider%s",
                 line->name.text,
                 eg_strcasecmp(line->name.text, "valid-user") == 0 ||
                         eg_strcasecmp(line->name.text, "user") == 0
                     ? "; it needs LoadModule auth_basic"
                     : nearest_hint(&nearest));
    if (!found->provider || !found->provider->check)
        return;
    current_module = found->mount.module;
    const char *problem = found->provider->check(line->words);
    current_module = NULL;
    if (problem)
        diag_add(diag, line->name.pos, "Require %s: %s", line->name.text, problem);
}

void access_bind(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    bool all_loaded =
        true; /* else that error stands, and a missing provider only follows from it */
    site->provisions = must(calloc(config->requirement_count + 1, sizeof *site->provisions));
    for (size_t i = 0; i < config->module_count; i++) {
        all_loaded &= site->modules[i].descriptor != NULL;
        for (const eg_provider *row = providers_of(&site->modules[i]); row->name; row++)
            check_row(site, &site->modules[i], row, diag);
    }
    for (size_t i = 0; i < config->requirement_count; i++)
        if (config->requirements[i].kind == REQUIRE_PROVIDER)
            bind_line(site, i, all_loaded, diag);
}

const struct eg_module *access_module_of(const struct site *site, const struct requirement *line) {
    return site->provisions[line - site->config->requirements].mount.module;
}

int eg_ask_before_body(eg_module *module, const char *provider) {
    if (!module_is_setting_up(module))
        return EG_ESTATE;
    struct site *site = module->site;
    const eg_provider *row = providers_of(module);
    while (row->name && (!provider || eg_strcasecmp(row->name, provider) != 0))
        row++;
    if (!row->name) {
        diag_add(site->diag, module->config->pos,
                 "module \"%s\" gave eg_ask_before_body \"%s\", which is none of its providers",
                 module->descriptor->name, provider ? provider : "");
        return EG_EINVAL;
    }
    for (size_t i = 0; i < site->config->requirement_count; i++)
        site->provisions[i].precedes_body |= site->provisions[i].provider == row;
    return 0;
}

/* ---- For each request ---- */

static struct provision *provision_of(const struct eg_request *request,
                                      const struct requirement *line) {
    return &request->site->provisions[line - request->site->config->requirements];
}

/* "Require ip 127.0.0.1" is a spelling of "Require local", so it is not for a local proxy's
 * clients.
 */
static bool holds_client(const struct subnet *subnet, const struct eg_request *request) {
    return subnet_holds(subnet, &request->peer) &&
           (!request->client_is_unknown || subnet->bits == 0) &&
           (!subnet_is_localhost(subnet) || peer_is_local(request));
}

static bool admits(const struct requirement *line, const struct eg_request *request) {
    for (size_t i = 0; i < line->subnet_count; i++)
        if (holds_client(&line->subnets[i], request))
            return true;
    return line->kind == REQUIRE_ANYBODY || (line->kind == REQUIRE_LOCAL && peer_is_local(request));
}

/* By the built-in providers. `location` may be NULL. */
static enum access judge_at(const struct eg_request *request,
                            const struct location_config *location) {
    const struct requirement *line = location ? location->access.requirements : NULL;
    enum access access = line ? ACCESS_DENIED : ACCESS_GRANTED;
    for (; line; line = line->next) {
        if (admits(line, request))
            return ACCESS_GRANTED;
        if (line->kind == REQUIRE_PROVIDER)
            access = ACCESS_UNDECIDED;
    }
    return access;
}

/* The locations whose Require lines must each let a path in. The first is nearly always NULL. */
struct guarding {
    const struct location_config *each[2];
};

static struct guarding guards_of(const struct location_config *location, size_t path_size) {
    return (struct guarding){{location_outer_guard(location, path_size), location}};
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
    struct guarding guards = guards_of(request->location, request->path_size);
    enum access access = ACCESS_GRANTED;
    for (size_t i = 0; i < array_length(guards.each) && access != ACCESS_DENIED; i++) {
        enum access here = judge_at(request, guards.each[i]);
        access = here == ACCESS_GRANTED ? access : here;
        if (here == ACCESS_DENIED)
            deny(request, guards.each[i]);
    }
    return access;
}

bool access_is_known_at(const struct eg_request *request, const struct location_config *location,
                        size_t path_size) {
    struct guarding guards = guards_of(location, path_size);
    bool is_admitted = request->original && request->original->is_admitted;
    for (size_t i = 0; i < array_length(guards.each); i++)
        if (judge_at(request, guards.each[i]) != ACCESS_GRANTED &&
            !(is_admitted && locations_have_same_guards(guards.each[i], request->location)))
            return false;
    return true;
}

bool access_precedes_body(const struct eg_request *request) {
    struct guarding guards = guards_of(request->location, request->path_size);
    for (size_t i = 0; i < array_length(guards.each); i++) {
        if (judge_at(request, guards.each[i]) != ACCESS_UNDECIDED)
            continue;
        for (const struct requirement *line = guards.each[i]->access.requirements; line;
             line = line->next)
            if (line->kind == REQUIRE_PROVIDER && !provision_of(request, line)->precedes_body)
                return false;
    }
    return true;
}

/* A provider that does not let the request in leaves no attribute or user to be trusted later. */
static int ask(struct eg_request *request, const struct location_config *location,
               const struct requirement *line) {
    struct provision *provision = provision_of(request, line);
    struct attribute *attributes = request->attributes;
    const char *user = request->user;
    request->response = (struct response){0};
    request->stage_mount = &provision->mount;
    current_module = provision->mount.module;
    request->provider_location = location;
    request->provider_precedes_body = provision->precedes_body;
    struct cleanup *earlier = request->cleanups;
    int result = provision->provider->allows(request->handle, line->words);
    if (provision->precedes_body) /* the body may never come, and then no handler runs */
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
    else if (result != EG_ECLOSED || !(request->give_up & NOBODY_LISTENS))
        request_log(request, LEVEL_ERROR, "\"Require %s\" at %s:%u returned %s: %s; sending 500",
                    name->text, name->pos.file, name->pos.line, module_result(result).text,
                    request->misuse ? request->misuse
                                    : "a provider returns 1, 0 or the result of eg_error");
    return is_reply;
}

static bool ask_at(struct eg_request *request, const struct location_config *location) {
    struct refusal error = ACCEPTED;
    struct response reply = {0}; /* the headers that came with it */
    const struct requirement *line = location->access.requirements;
    do {
        if (line->kind != REQUIRE_PROVIDER)
            continue;
        int result = ask(request, location, line);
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
        deny(request, location);
    return false;
}

bool access_ask_providers(struct eg_request *request) {
    struct guarding guards = guards_of(request->location, request->path_size);
    for (size_t i = 0; i < array_length(guards.each); i++)
        if (judge_at(request, guards.each[i]) == ACCESS_UNDECIDED &&
            !ask_at(request, guards.each[i]))
            return false;
    request->is_admitted = true;
    return true;
}

static bool admits_everybody(const struct requirement *line) {
    for (size_t i = 0; i < line->subnet_count; i++)
        if (line->subnets[i].bits == 0)
            return true;
    return line->kind == REQUIRE_ANYBODY;
}

int eg_has_require(eg_request *req) {
    RESOLVE(req, 0);
    const struct requirement *first = req->location ? req->location->access.requirements : NULL;
    const struct location_config *mount = req->location ? req->location->handler.mount : NULL;
    bool is_inherited = first && mount && strlen(first->path) < strlen(mount->path.text);
    for (const struct requirement *line = first; is_inherited && line; line = line->next)
        if (admits_everybody(line))
            return 0;
    return first != NULL;
}

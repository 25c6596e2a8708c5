/* Logging in a request's name, and answering for a handler that has crashed. */
#include "servlet/pipeline/handler.h"

#include "servlet/async/async.h"
#include "servlet/jobs/jobs.h"
#include "servlet/loader/mount.h"

#include <errno.h>

_Thread_local struct eg_request *current_request;

void request_add_context(const struct eg_request *request, struct text *text) {
    char host[INET6_ADDRSTRLEN];
    text_format(text, "[client %s:%u] [id ", address_host(&request->peer, host),
                address_port(&request->peer));
    request_add_id(request, text);
    text_string(text, "] ");
    if (request->host && request->host->is_virtual)
        text_format(text, "[host %s] ", request->host->label);
    if (request->route)
        text_format(text, "[route %s] ", request->route->label);
}

static void write_line(const struct eg_request *request, const struct eg_module *module,
                       enum log_level level, const char *format, va_list arguments) {
    if (!log_enabled(level))
        return;
    int saved_errno = errno;
    char memory[512];
    struct text context = TEXT_IN(memory);
    if (request)
        request_add_context(request, &context);
    else if (current_task)
        job_task_add_context(current_task, &context);
    if (request && request->route && request != current_request)
        module = request->mount->module;
    const char *name = module ? module->config->name : "module";
    if (module && module->descriptor)
        name = module->descriptor->name;
    errno = saved_errno; /* for %m */
    log_write(level, request && !request->route ? "core" : name, text_end(&context), format,
              arguments);
}

void request_log(const struct eg_request *request, enum log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(request, current_module, level, format, arguments);
    va_end(arguments);
}

void eg_log(eg_request *req, eg_level level, const char *format, ...) {
    enum log_level known = level < EG_LOG_ERROR ? LEVEL_ERROR : (enum log_level)level;
    if (!format)
        return;
    int saved_errno = errno;
    PIN(req);
    errno = saved_errno;
    va_list arguments;
    va_start(arguments, format);
    write_line(is_handle(req) ? NULL : req, current_module,
               known > LEVEL_DEBUG ? LEVEL_DEBUG : known, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    if (known <= LEVEL_WARN)
        module_note_complaint(format, arguments);
    va_end(arguments);
}

void handler_abandon(struct eg_request *request, void *memory, size_t size) {
    (request->async ? request->async->request : request)->has_crashed = true;
    if (request->async && request->async->request != request) { /* an async callback's stand-in */
        async_abandon(request->async);
        return;
    }
    /* What the handler could write to is left as it is: for the core dump, and unfit to be freed.
     * Other threads may go on using a suspended request. */
    if (!request->guard) {
        handle_revoke(request);
        arena_init(&request->arena, memory, size);
        response_refuse(request, (struct refusal){.status = 500});
    }
    if (request->async)
        async_take_over(request->async, (struct refusal){.status = 500});
    executor_abandon(request->executor, &request->task);
}

/* Writes lines about a request to the error log. */
#include "servlet/request/request_log.h"

#include <errno.h>

void request_add_context(const struct eg_request *request, struct text *text) {
    log_context_add(text, &request->peer, request->id, request->host,
                    request->route ? request->route->label : NULL);
}

void request_vlog(const struct eg_request *request, enum log_level level, const char *format,
                  va_list arguments) {
    if (!log_enabled(level))
        return;
    int saved_errno = errno;
    char memory[512];
    struct text context = TEXT_IN(memory);
    request_add_context(request, &context);
    const char *name = "core";
    if (request->route)
        name =
            module_log_name(request == current_request ? current_module : request->mount->module);
    errno = saved_errno; /* for %m */
    log_write(level, name, text_end(&context), format, arguments);
}

void request_log(const struct eg_request *request, enum log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    request_vlog(request, level, format, arguments);
    va_end(arguments);
}

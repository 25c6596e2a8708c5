/* Writes lines about a request to the error log. */
#include "servlet/request/request_log.h"

#include <errno.h>

void request_add_context(const struct eg_request *request, struct text *text) {
    char host[INET6_ADDRSTRLEN];
    text_format(text, "[client %s:%u] [id ", address_ip_text(&request->peer, host),
                address_port(&request->peer));
    request_add_id(request, text);
    text_string(text, "] ");
    if (request->host && request->host->is_virtual)
        text_format(text, "[host %s] ", request->host->label);
    if (request->route)
        text_format(text, "[route %s] ", request->route->label);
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

/* eg_log, for a request, for a job's task or for neither. */
#include "servlet/jobs/job_task.h"
#include "servlet/request/request_log.h"

#include <errno.h>

static void log_without_request(enum log_level level, const char *format, va_list arguments) {
    if (!log_enabled(level))
        return;
    int saved_errno = errno;
    char memory[512];
    struct text context = TEXT_IN(memory);
    if (current_task)
        job_task_add_context(current_task, &context);
    errno = saved_errno; /* for %m */
    log_write(level, module_log_name(current_module), text_end(&context), format, arguments);
}

void eg_log(eg_request *req, eg_level level, const char *format, ...) {
    enum log_level known = level < EG_LOG_ERROR ? LEVEL_ERROR : (enum log_level)level;
    known = known > LEVEL_DEBUG ? LEVEL_DEBUG : known;
    if (!format)
        return;
    int saved_errno = errno;
    PIN(req);
    errno = saved_errno;
    va_list arguments;
    va_start(arguments, format);
    if (req && !is_handle(req))
        request_vlog(req, known, format, arguments);
    else
        log_without_request(known, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    if (known <= LEVEL_WARN)
        module_note_logged(format, arguments);
    va_end(arguments);
}

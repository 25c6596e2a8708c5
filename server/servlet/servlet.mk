CORE_FILES += \
    server/servlet/pipeline/access.c server/servlet/pipeline/access.h \
    server/servlet/request/current_request.c server/servlet/request/current_request.h \
    server/servlet/loader/bindings.c server/servlet/loader/bindings.h \
    server/servlet/request/body.c server/servlet/request/body.h \
    server/servlet/pipeline/chain.c \
    server/servlet/async/async.c server/servlet/async/async.h \
    server/servlet/api/cookies.c \
    server/servlet/loader/elf_file.c server/servlet/loader/elf_file.h \
    server/servlet/loader/elf_image.c server/servlet/loader/elf_image.h \
    server/servlet/async/encoding.c server/servlet/async/encoding.h \
    server/servlet/pipeline/error_pages.c server/servlet/pipeline/error_pages.h \
    server/servlet/api/escape.c server/servlet/api/escape.h \
    server/servlet/api/figures.c server/servlet/api/figures.h \
    server/servlet/request/file.c server/servlet/request/file.h \
    server/servlet/api/form.c server/servlet/api/form.h \
    server/servlet/api/form_text.c server/servlet/api/form_text.h \
    server/servlet/pipeline/forward.c \
    server/servlet/request/handle.c server/servlet/request/handle.h \
    server/servlet/pipeline/handler.c server/servlet/pipeline/handler.h \
    server/servlet/request/headers.c server/servlet/request/headers.h \
    server/servlet/api/input.c \
    server/servlet/pipeline/interceptors.c server/servlet/pipeline/interceptors.h \
    server/servlet/jobs/job_task.c \
    server/servlet/jobs/jobs.c server/servlet/jobs/jobs.h \
    server/servlet/loader/linker.c server/servlet/loader/linker.h \
    server/servlet/api/mime_header.c server/servlet/api/mime_header.h \
    server/servlet/loader/module.c server/servlet/loader/module.h \
    server/servlet/loader/mount.c server/servlet/loader/mount.h \
    server/servlet/api/multipart.c \
    server/servlet/api/open_below.c \
    server/servlet/loader/options.c server/servlet/loader/options.h \
    server/servlet/request/over_limit.c server/servlet/request/over_limit.h \
    server/servlet/request/peer.c server/servlet/request/peer.h \
    server/servlet/loader/pools.c server/servlet/loader/pools.h \
    server/servlet/api/redirect.c \
    server/servlet/pipeline/redirection.c server/servlet/pipeline/redirection.h \
    server/servlet/request/request.c server/servlet/request/request.h \
    server/servlet/request/request_id.c \
    server/servlet/request/response.c \
    server/servlet/pipeline/router.c server/servlet/pipeline/router.h \
    server/servlet/loader/rules.c server/servlet/loader/rules.h \
    server/servlet/loader/scopes.c server/servlet/loader/scopes.h \
    server/servlet/site.c server/servlet/site.h \
    server/servlet/pipeline/phases.c \
    server/servlet/request/status.c server/servlet/request/status.h \
    server/servlet/async/streaming.c \
    server/servlet/async/suspension.c \
    server/servlet/request/counters.h \
    server/servlet/api/thread_state.c \
    server/servlet/jobs/timetable.c server/servlet/jobs/timetable.h \
    server/servlet/jobs/wrappers.c server/servlet/jobs/wrappers.h

CORE_FILES += \
    server/servlet/access.c server/servlet/access.h \
    server/servlet/ambient.c server/servlet/ambient.h \
    server/servlet/bindings.c server/servlet/bindings.h \
    server/servlet/body.c server/servlet/body.h \
    server/servlet/chain.c \
    server/servlet/conduit.c server/servlet/conduit.h \
    server/servlet/cookies.c \
    server/servlet/elf_file.c server/servlet/elf_file.h \
    server/servlet/elf_image.c server/servlet/elf_image.h \
    server/servlet/encoding.c server/servlet/encoding.h \
    server/servlet/error_pages.c server/servlet/error_pages.h \
    server/servlet/escape.c server/servlet/escape.h \
    server/servlet/figures.c server/servlet/figures.h \
    server/servlet/file.c server/servlet/file.h \
    server/servlet/form.c server/servlet/form.h \
    server/servlet/form_text.c server/servlet/form_text.h \
    server/servlet/forward.c \
    server/servlet/handle.c server/servlet/handle.h \
    server/servlet/handler.c server/servlet/handler.h \
    server/servlet/headers.c server/servlet/headers.h \
    server/servlet/input.c \
    server/servlet/interceptors.c server/servlet/interceptors.h \
    server/servlet/job_task.c \
    server/servlet/jobs.c server/servlet/jobs.h \
    server/servlet/linker.c server/servlet/linker.h \
    server/servlet/mime_header.c server/servlet/mime_header.h \
    server/servlet/module.c server/servlet/module.h \
    server/servlet/mount.c server/servlet/mount.h \
    server/servlet/multipart.c \
    server/servlet/open_below.c \
    server/servlet/options.c server/servlet/options.h \
    server/servlet/over_limit.c server/servlet/over_limit.h \
    server/servlet/peer.c server/servlet/peer.h \
    server/servlet/pools.c server/servlet/pools.h \
    server/servlet/redirect.c \
    server/servlet/redirection.c server/servlet/redirection.h \
    server/servlet/request.c server/servlet/request.h \
    server/servlet/request_id.c \
    server/servlet/response.c \
    server/servlet/router.c server/servlet/router.h \
    server/servlet/rules.c server/servlet/rules.h \
    server/servlet/scopes.c server/servlet/scopes.h \
    server/servlet/site.c server/servlet/site.h \
    server/servlet/site_route.c \
    server/servlet/status.c server/servlet/status.h \
    server/servlet/streaming.c \
    server/servlet/suspension.c \
    server/servlet/tally.h \
    server/servlet/thread_state.c \
    server/servlet/timetable.c server/servlet/timetable.h \
    server/servlet/wrappers.c server/servlet/wrappers.h

CORE_FILES += \
    server/config/features/access/access.c server/config/features/access/access.h \
    server/config/features/access/guard_order.c \
    server/config/features/builder.c server/config/features/builder.h \
    server/config/features/connections.c server/config/features/connections.h \
    server/config/features/error_documents.c server/config/features/error_documents.h \
    server/config/features/executors/alarm_kinds.h \
    server/config/features/executors/executors.c server/config/features/executors/executors.h \
    server/config/features/executors/layers.c server/config/features/executors/layers.h \
    server/config/features/executors/settings.h \
    server/config/features/filters.c server/config/features/filters.h \
    server/config/features/handlers.c server/config/features/handlers.h \
    server/config/features/hosts/groups.c \
    server/config/features/hosts/hosts.c server/config/features/hosts/hosts.h \
    server/config/features/hosts/lookup.c server/config/features/hosts/lookup.h \
    server/config/features/http2.c server/config/features/http2.h \
    server/config/features/lifecycle.h \
    server/config/features/listen.c server/config/features/listen.h \
    server/config/features/locations.c server/config/features/locations.h \
    server/config/features/logs/context.c \
    server/config/features/logs/format.c server/config/features/logs/format.h \
    server/config/features/logs/logs.c server/config/features/logs/logs.h \
    server/config/features/module_lines.c server/config/features/module_lines.h \
    server/config/features/modules.c server/config/features/modules.h \
    server/config/features/plugins/plugins.c server/config/features/plugins/plugins.h \
    server/config/features/plugins/secrets.c \
    server/config/features/process.c server/config/features/process.h \
    server/config/features/redirects.c server/config/features/redirects.h \
    server/config/features/request_limits.h \
    server/config/features/tls.c server/config/features/tls.h

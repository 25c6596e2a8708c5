CORE_FILES += \
    server/config/account.c \
    server/config/alarm_kinds.h \
    server/config/apply.h \
    server/config/centre_value.c server/config/centre_value.h \
    server/config/config.c server/config/config.h \
    server/config/directive.c server/config/directive.h \
    server/config/document.c server/config/document.h \
    server/config/error_documents.c \
    server/config/executors.c \
    server/config/filters.c \
    server/config/host_lookup.c server/config/host_lookup.h \
    server/config/guard_order.c \
    server/config/host_groups.c \
    server/config/host_list.c server/config/host_list.h \
    server/config/hosts.c \
    server/config/httpd_names.c server/config/httpd_names.h \
    server/config/lines.c server/config/lines.h \
    server/config/listen.c \
    server/config/locations.c \
    server/config/log_format.c server/config/log_format.h \
    server/config/logs.c \
    server/config/plugins.c server/config/plugins.h \
    server/config/packed.c server/config/packed.h \
    server/config/read_timeout.c \
    server/config/redirects.c server/config/redirects.h \
    server/config/requirements.c \
    server/config/secrets.c \
    server/config/settings.c server/config/settings.h \
    server/config/source.h \
    server/config/table.c \
    server/config/tls.c server/config/tls.h \
    server/config/unknown.c \
    server/config/value.c server/config/value.h \
    server/config/variables.c server/config/variables.h \
    server/config/word.h

libserver_a_SOURCES += \
    server/ipc/channel.c server/ipc/channel.h \
    server/ipc/control_protocol.h \
    server/ipc/job.h \
    server/ipc/json.c server/ipc/json.h \
    server/ipc/offer.c server/ipc/offer.h \
    server/ipc/pool_terms.h \
    server/ipc/protocol.h \
    server/ipc/registers.c server/ipc/registers.h \
    server/ipc/report_head.h \
    server/ipc/stack_lines.h

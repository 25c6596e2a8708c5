libserver_a_SOURCES += \
    server/ipc/inherited.c server/ipc/inherited.h \
    server/ipc/ipc_files.c server/ipc/ipc_files.h \
    server/ipc/ipc_socket.c server/ipc/ipc_socket.h \
    server/ipc/control_protocol.h \
    server/ipc/job.h \
    server/ipc/json.c server/ipc/json.h \
    server/ipc/centre_message.c server/ipc/centre_message.h \
    server/ipc/pool_limits.h \
    server/ipc/protocol.h \
    server/ipc/registers.c server/ipc/registers.h \
    server/ipc/report_head.c server/ipc/report_head.h \
    server/ipc/stack_lines.h

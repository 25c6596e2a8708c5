libserver_a_SOURCES += \
    server/host/activation.c server/host/activation.h \
    server/host/descriptors.c server/host/descriptors.h \
    server/host/detach.c server/host/detach.h \
    server/host/forks.c server/host/forks.h \
    server/host/listeners.c server/host/listeners.h \
    server/host/process.c server/host/process.h \
    server/host/runtime_dir.c server/host/runtime_dir.h \
    server/host/socket_file.c server/host/socket_file.h \
    server/host/systemd.c server/host/systemd.h

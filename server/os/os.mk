libserver_a_SOURCES += \
    server/os/activation.c server/os/activation.h \
    server/os/descriptors.c server/os/descriptors.h \
    server/os/detach.c server/os/detach.h \
    server/os/forks.c server/os/forks.h \
    server/os/listeners.c server/os/listeners.h \
    server/os/open_in.h \
    server/os/process.c server/os/process.h \
    server/os/runtime_dir.c server/os/runtime_dir.h \
    server/os/socket_file.c server/os/socket_file.h \
    server/os/systemd.c server/os/systemd.h

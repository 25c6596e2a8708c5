CORE_FILES += \
    server/base/address.h \
    server/base/arena.c server/base/arena.h \
    server/base/buffer.c server/base/buffer.h \
    server/base/calendar.h \
    server/base/chars.h \
    server/base/clock.h \
    server/base/cpus.c server/base/cpus.h \
    server/base/fd_passing.c server/base/fd_passing.h \
    server/base/files.c server/base/files.h \
    server/base/fork_copies.c server/base/fork_copies.h \
    server/base/heap.c server/base/heap.h \
    server/base/uv_loop.h \
    server/base/list.h \
    server/base/log.c server/base/log.h \
    server/base/must.h \
    server/base/nearest.c server/base/nearest.h \
    server/base/percent.h \
    server/base/private_fds.c server/base/private_fds.h \
    server/base/diagnostics.c server/base/diagnostics.h \
    server/base/scheduling.h \
    server/base/log_writer.c server/base/log_writer.h \
    server/base/sparse.c server/base/sparse.h \
    server/base/subnet.c server/base/subnet.h \
    server/base/text.c server/base/text.h \
    server/base/thread.c server/base/thread.h \
    server/base/swar.h

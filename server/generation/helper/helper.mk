# The helper processes, each of which runs one notifier or one config centre's watch.
libserver_a_SOURCES += \
    server/generation/helper/helper_process.c server/generation/helper/helper_process.h \
    server/generation/helper/notifier_process.c server/generation/helper/notifier_process.h \
    server/generation/helper/watcher_process.c server/generation/helper/watcher_process.h

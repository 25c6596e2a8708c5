libserver_a_SOURCES += \
    server/generation/advice_report.c server/generation/advice_report.h \
    server/generation/collecting.c server/generation/collecting.h \
    server/generation/notifier_process.c server/generation/notifier_process.h \
    server/generation/crash.c server/generation/crash.h \
    server/generation/watcher_process.c server/generation/watcher_process.h \
    server/generation/generation.c server/generation/generation.h \
    server/generation/inheritance.c server/generation/inheritance.h \
    server/generation/monitor.c server/generation/monitor.h \
    server/generation/load_sample.c server/generation/load_sample.h \
    server/generation/reporting.c server/generation/reporting.h \
    server/generation/running.c server/generation/running.h \
    server/generation/single.c server/generation/single.h \
    server/generation/helper_process.c server/generation/helper_process.h \
    server/generation/status.c server/generation/status.h \
    server/generation/supervised.c server/generation/supervised.h

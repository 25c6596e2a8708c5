libserver_a_SOURCES += \
    server/generation/crash.c server/generation/crash.h \
    server/generation/generation.c server/generation/generation.h \
    server/generation/helper_process.c server/generation/helper_process.h \
    server/generation/inherited.c server/generation/inherited.h \
    server/generation/single_process.c server/generation/single_process.h \
    server/generation/supervised.c server/generation/supervised.h

include server/generation/report/report.mk

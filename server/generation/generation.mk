libserver_a_SOURCES += \
    server/generation/advice_report.c server/generation/advice_report.h \
    server/generation/collecting.c server/generation/collecting.h \
    server/generation/courier.c server/generation/courier.h \
    server/generation/crash.c server/generation/crash.h \
    server/generation/follower.c server/generation/follower.h \
    server/generation/generation.c server/generation/generation.h \
    server/generation/inheritance.c server/generation/inheritance.h \
    server/generation/monitor.c server/generation/monitor.h \
    server/generation/pulse.c server/generation/pulse.h \
    server/generation/reporting.c server/generation/reporting.h \
    server/generation/sightings.c server/generation/sightings.h \
    server/generation/single.c server/generation/single.h \
    server/generation/solo.c server/generation/solo.h \
    server/generation/status.c server/generation/status.h \
    server/generation/supervised.c server/generation/supervised.h

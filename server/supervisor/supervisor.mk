libserver_a_SOURCES += \
    server/supervisor/centre.h \
    server/supervisor/centres.c server/supervisor/centres.h \
    server/supervisor/child.c server/supervisor/child.h \
    server/supervisor/client.c server/supervisor/client.h \
    server/supervisor/control.c server/supervisor/control.h \
    server/supervisor/helper.c server/supervisor/helper.h \
    server/supervisor/draining.c server/supervisor/draining.h \
    server/supervisor/faults.c server/supervisor/faults.h \
    server/supervisor/following.c server/supervisor/following.h \
    server/supervisor/inquiry.c server/supervisor/inquiry.h \
    server/supervisor/journal.c server/supervisor/journal.h \
    server/supervisor/keeping.c server/supervisor/keeping.h \
    server/supervisor/layers.c server/supervisor/layers.h \
    server/supervisor/notifying.c server/supervisor/notifying.h \
    server/supervisor/open_in.h \
    server/supervisor/orders.c server/supervisor/orders.h \
    server/supervisor/overview.c server/supervisor/overview.h \
    server/supervisor/readiness.c server/supervisor/readiness.h \
    server/supervisor/snapshot.c server/supervisor/snapshot.h \
    server/supervisor/spawn.c server/supervisor/spawn.h \
    server/supervisor/stacks.c server/supervisor/stacks.h \
    server/supervisor/state.h \
    server/supervisor/succession.c server/supervisor/succession.h \
    server/supervisor/supervisor.c server/supervisor/supervisor.h \
    server/supervisor/tracing.c server/supervisor/tracing.h \
    server/supervisor/tuning.c server/supervisor/tuning.h \
    server/supervisor/watch.c server/supervisor/watch.h

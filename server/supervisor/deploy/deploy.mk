libserver_a_SOURCES += \
    server/supervisor/deploy/deploy_queue.c server/supervisor/deploy/deploy_queue.h \
    server/supervisor/deploy/fronts.c server/supervisor/deploy/fronts.h \
    server/supervisor/deploy/history.c server/supervisor/deploy/history.h \
    server/supervisor/deploy/launch.c server/supervisor/deploy/launch.h \
    server/supervisor/deploy/launch_front.c server/supervisor/deploy/launch_front.h \
    server/supervisor/deploy/reopen.c server/supervisor/deploy/reopen.h \
    server/supervisor/deploy/respawn.c server/supervisor/deploy/respawn.h

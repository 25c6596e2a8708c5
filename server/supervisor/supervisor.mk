libserver_a_SOURCES += \
    server/supervisor/live_settings.c server/supervisor/live_settings.h \
    server/supervisor/state.h \
    server/supervisor/supervisor.c server/supervisor/supervisor.h \
    server/supervisor/systemd_status.c server/supervisor/systemd_status.h

include server/supervisor/alarms/alarms.mk
include server/supervisor/centres/centres.mk
include server/supervisor/children/children.mk
include server/supervisor/control/control.mk
include server/supervisor/deploy/deploy.mk
include server/supervisor/settings/settings.mk
include server/supervisor/snapshot/snapshot.mk
include server/supervisor/spawn/spawn.mk
include server/supervisor/status/status.mk

libserver_a_SOURCES += \
    server/supervisor/centres/centre.h \
    server/supervisor/centres/centres.c server/supervisor/centres/centres.h \
    server/supervisor/centres/last_good.c server/supervisor/centres/last_good.h \
    server/supervisor/centres/watcher.c

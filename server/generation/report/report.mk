# The status report, and the other figures that a generation gives out.
libserver_a_SOURCES += \
    server/generation/report/collectors.c server/generation/report/collectors.h \
    server/generation/report/figures.c server/generation/report/figures.h \
    server/generation/report/for_modules.c server/generation/report/for_modules.h \
    server/generation/report/load_sample.c server/generation/report/load_sample.h \
    server/generation/report/monitor.c server/generation/report/monitor.h \
    server/generation/report/report.c server/generation/report/report.h \
    server/generation/report/routes.c server/generation/report/routes.h \
    server/generation/report/running_tasks.c server/generation/report/running_tasks.h \
    server/generation/report/sizing_advice.c server/generation/report/sizing_advice.h

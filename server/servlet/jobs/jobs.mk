# Background jobs, task wrappers and modules' own pools, with their eg_ functions.
CORE_FILES += \
    server/servlet/jobs/job_task.c server/servlet/jobs/job_task.h \
    server/servlet/jobs/jobs.c server/servlet/jobs/jobs.h \
    server/servlet/jobs/module_pools.c server/servlet/jobs/module_pools.h \
    server/servlet/jobs/timetable.c server/servlet/jobs/timetable.h \
    server/servlet/jobs/wrappers.c server/servlet/jobs/wrappers.h

CORE_FILES += \
    server/executor/admission.c server/executor/admission.h \
    server/executor/advice.c server/executor/advice.h \
    server/executor/close_later.c server/executor/close_later.h \
    server/executor/codel.c server/executor/codel.h \
    server/executor/executor.c server/executor/executor.h \
    server/executor/histogram.h \
    server/executor/pool.c server/executor/pool.h \
    server/executor/task.h \
    server/executor/tick.c \
    server/executor/transition.c server/executor/transition.h

# The front: it owns every socket, and runs no module's code.
libserver_a_SOURCES += \
    server/front/configs.c server/front/configs.h \
    server/front/connection/budget.c server/front/connection/budget.h \
    server/front/connection/connection.c server/front/connection/connection.h \
    server/front/front.c server/front/front.h \
    server/front/loops.c server/front/loops.h \
    server/front/opening.c server/front/opening.h \
    server/front/process.c server/front/process.h \
    server/front/state.h

include server/front/exchange/exchange.mk
include server/front/http1/http1.mk
include server/front/http2/http2.mk
include server/front/io/io.mk

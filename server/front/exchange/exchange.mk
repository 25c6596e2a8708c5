# A request and its response, between a protocol and a generation's channel.
libserver_a_SOURCES += \
    server/front/exchange/access_log.c server/front/exchange/access_log.h \
    server/front/exchange/exchange.c server/front/exchange/exchange.h \
    server/front/exchange/inbound.c server/front/exchange/inbound.h \
    server/front/exchange/link.h \
    server/front/exchange/links.c server/front/exchange/links.h \
    server/front/exchange/log_files.c server/front/exchange/log_files.h \
    server/front/exchange/outbound.c server/front/exchange/outbound.h \
    server/front/exchange/output.c server/front/exchange/output.h \
    server/front/exchange/record.c server/front/exchange/record.h \
    server/front/exchange/upload.c server/front/exchange/upload.h

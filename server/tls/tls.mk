libserver_a_SOURCES += \
    server/tls/allocator.c server/tls/allocator.h \
    server/tls/certificates.c server/tls/certificates.h \
    server/tls/contexts.c server/tls/contexts.h \
    server/tls/credentials.c server/tls/credentials.h \
    server/tls/tickets.c server/tls/tickets.h

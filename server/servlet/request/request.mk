# struct eg_request, its handle, and what the layers above need to know about a request.
CORE_FILES += \
    server/servlet/request/async_context.c server/servlet/request/async_context.h \
    server/servlet/request/handle.c server/servlet/request/handle.h \
    server/servlet/request/parameters.c \
    server/servlet/request/peer.c server/servlet/request/peer.h \
    server/servlet/request/request.c server/servlet/request/request.h \
    server/servlet/request/request_log.c server/servlet/request/request_log.h \
    server/servlet/request/require.c server/servlet/request/require.h

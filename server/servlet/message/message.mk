# The parts of an HTTP message: headers, body and status codes.
CORE_FILES += \
    server/servlet/message/body.c server/servlet/message/body.h \
    server/servlet/message/headers.c server/servlet/message/headers.h \
    server/servlet/message/over_limit.c server/servlet/message/over_limit.h \
    server/servlet/message/status_codes.c server/servlet/message/status_codes.h

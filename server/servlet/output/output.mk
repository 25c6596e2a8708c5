# What follows the handler: error responses, ErrorDocument, head hooks, encoders.
CORE_FILES += \
    server/servlet/output/encoding.c server/servlet/output/encoding.h \
    server/servlet/output/error_pages.c server/servlet/output/error_pages.h \
    server/servlet/output/error_response.c server/servlet/output/error_response.h \
    server/servlet/output/finalize.c server/servlet/output/finalize.h \
    server/servlet/output/interceptors.c server/servlet/output/interceptors.h

# The bodies of requests and of large responses, in memory or in SpoolDir.
CORE_FILES += \
    server/servlet/bodies/body.c server/servlet/bodies/body.h \
    server/servlet/bodies/large_body.c server/servlet/bodies/large_body.h \
    server/servlet/bodies/store.c server/servlet/bodies/store.h

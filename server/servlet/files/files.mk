# Opens files below a folder, tells their versions apart, and caches their bytes.
CORE_FILES += \
    server/servlet/files/cache.c server/servlet/files/cache.h \
    server/servlet/files/open_below.c server/servlet/files/open_below.h \
    server/servlet/files/recheck.c server/servlet/files/recheck.h \
    server/servlet/files/version.c server/servlet/files/version.h

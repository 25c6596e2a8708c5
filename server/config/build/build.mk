CORE_FILES += \
    server/config/build/build.c \
    server/config/build/centre_value.c server/config/build/centre_value.h \
    server/config/build/features.c server/config/build/features.h \
    server/config/build/merge.c \
    server/config/build/unknown.c

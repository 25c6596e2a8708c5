# Rings and messages between the front and a generation. It knows no HTTP.
CORE_FILES += \
    server/channel/area.c server/channel/area.h \
    server/channel/channel.c server/channel/channel.h \
    server/channel/open.c \
    server/channel/requests.c server/channel/requests.h

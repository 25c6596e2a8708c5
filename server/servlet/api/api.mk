# The eg_ functions on a request, a response or a mount, a file for each subject. A new eg_
# function goes here, unless it belongs to the subject of another folder of servlet/.
CORE_FILES += \
    server/servlet/api/client.c \
    server/servlet/api/cookies.c \
    server/servlet/api/escape.c server/servlet/api/escape.h \
    server/servlet/api/find_file.c \
    server/servlet/api/log.c \
    server/servlet/api/memory.c \
    server/servlet/api/module_state.c \
    server/servlet/api/mounts.c \
    server/servlet/api/read_request.c \
    server/servlet/api/response.c server/servlet/api/response.h \
    server/servlet/api/send_file.c server/servlet/api/send_file.h \
    server/servlet/api/server_state.c server/servlet/api/server_state.h \
    server/servlet/api/time_left.c \
    server/servlet/api/validate.c

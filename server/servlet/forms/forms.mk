# The eg_form functions and their parsers.
CORE_FILES += \
    server/servlet/forms/form.h \
    server/servlet/forms/form_text.c \
    server/servlet/forms/mime_header.c \
    server/servlet/forms/multipart.c \
    server/servlet/forms/read_form.c

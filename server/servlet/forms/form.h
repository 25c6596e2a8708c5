/* A parsed form, in the request's memory, and the ways to refuse one. */
#pragma once

#include "servlet/request/request.h"

enum {
    FORM_MAX_FIELDS = 1000,
    FORM_MAX_TEXT_BYTES = 1 << 20, /* all that is copied out of the body */
};

struct form_file {
    const char *field;
    eg_upload upload;
    bool was_text; /* its headers say text; it is a file only because it has a NUL */
};

struct form {
    struct arena *arena; /* the request's */
    struct parameters fields;
    struct form_file *files;
    size_t file_count;
    int error;              /* the result of parsing, which every later call returns too */
    struct refusal refusal; /* if the form itself was at fault */
};

/* A NULL `cause` means that memory ran out. */
static inline int form_refuse(struct form *form, int status, const char *cause) {
    if (!cause)
        return EG_ENOMEM;
    form->refusal = (struct refusal){status, cause};
    return EG_EREPLY;
}

static inline int form_refuse_nul(struct form *form) {
    return form_refuse(form, 400, "a form's text has a NUL byte");
}

static inline int form_refuse_charset(struct form *form, const char *charset) {
    return form_refuse(
        form, 415,
        arena_format(form->arena, "the charset \"%.40s\" is not supported; send UTF-8", charset));
}

/* 0, or a refusal if a form of that many fields and bytes of text is too large. */
static inline int form_check_size(struct form *form, size_t fields, size_t text_bytes) {
    if (fields > FORM_MAX_FIELDS)
        return form_refuse(form, 413, "a form may have 1000 fields");
    if (text_bytes > FORM_MAX_TEXT_BYTES)
        return form_refuse(form, 413, "a form may have 1 MiB of text");
    return 0;
}

/* Fills in the form, whose files then point into `body`. 0, EG_EREPLY or EG_ENOMEM. */
int multipart_parse(struct form *form, const char *content_type, const char *body, size_t size);

/* ---- Text, in form_text.c ---- */

/* These turn a form's text into UTF-8, where the client says how it is encoded. Those that return
 * an int give 0, EG_ENOMEM, or EG_EREPLY with the form's refusal set. */

/* The charset among a Content-Type's parameters, which are cut up in place. NULL if there is none,
 * or if text in that charset is UTF-8 already. */
const char *form_charset(char *parameters);

/* Copies the bytes as a string, converted from `charset` unless that is NULL. A NUL is refused. */
int form_decode_text(struct form *form, const char *charset, const char *data, size_t size,
                     char **text);

/* Decodes a part's name or file name from the values of `NAME=` and `NAME*=`, changing them in
 * place. `*name` is NULL if both values are NULL. */
int form_decode_name(struct form *form, char *plain, char *extended, char **name);

/* ---- Headers, in mime_header.c ---- */

/* These take apart, in place, a header's value of the form: word; name=value; name="value". */

/* Cuts off the first word, in lower case. `*rest` is left at the parameters, or NULL. */
char *mime_take_word(char **rest);

/* Finds the parameters in `names`, which ends with NULL, and puts each value at the same index of
 * `values`, which starts as all NULL. False if the header is malformed or has one of the names
 * twice, since another parser of the same body might pick the other value. */
bool mime_read_parameters(char *rest, const char *const *names, char **values);

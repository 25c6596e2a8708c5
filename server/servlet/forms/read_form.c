/* The eg_ functions that read a form. The first call parses the body. */
#include "base/chars.h"
#include "servlet/forms/form.h"

/* ---- Parsing ---- */

static int convert_fields(struct form *form, const char *charset) {
    for (size_t i = 0; i < form->fields.count; i++) {
        struct parameter *field = &form->fields.items[i];
        char *name, *value;
        int error = form_decode_text(form, charset, field->name, strlen(field->name), &name);
        if (!error)
            error = form_decode_text(form, charset, field->value, strlen(field->value), &value);
        if (error)
            return error;
        *field = (struct parameter){name, value};
    }
    return 0;
}

static size_t count_fields(const char *body) {
    size_t count = 0;
    for (const char *at = body; *(at += strspn(at, "&")); at = strchrnul(at, '&'))
        count++;
    return count;
}

/* A NUL follows `body`. */
static int parse_urlencoded(struct eg_request *request, const char *content_type, const char *body,
                            size_t size) {
    struct form *form = request->form;
    int error = form_check_size(form, size <= FORM_MAX_TEXT_BYTES ? count_fields(body) : 0, size);
    if (error)
        return error;
    char *parameters = arena_string(form->arena, content_type);
    if (!parameters)
        return EG_ENOMEM;
    mime_take_word(&parameters);
    const char *charset = form_charset(parameters);
    if (charset && eg_strncasecmp(charset, "utf-16", strlen("utf-16")) == 0) /* & and = are ASCII */
        return form_refuse_charset(form, charset);
    if (strlen(body) != size || strstr(body, "%00"))
        return form_refuse_nul(form);
    if (!request_decode_pairs(request, body, &form->fields))
        return EG_ENOMEM;
    return charset ? convert_fields(form, charset) : 0;
}

static int parse(struct eg_request *request) {
    const char *type = eg_media_type(request);
    bool multipart = strcmp(type, "multipart/form-data") == 0;
    const void *body;
    size_t size;
    int error = eg_body(request, &body, &size);
    if (error || (!*type && size == 0))
        return error;
    const char *header = eg_header(request, "Content-Type");
    if (!*type && header && strcspn(header, "; \t") > 0) /* eg_media_type could not copy it */
        return EG_ENOMEM;
    if (!multipart && strcmp(type, "application/x-www-form-urlencoded") != 0)
        return form_refuse(request->form, 415,
                           "the body must have Content-Type: application/x-www-form-urlencoded or "
                           "multipart/form-data");
    size_t mark = byte_order_mark_size(body, size);
    const char *start = (const char *)body + mark;
    return multipart ? multipart_parse(request->form, header, start, size - mark)
                     : parse_urlencoded(request, header, start, size - mark);
}

/* Parses the form once. Its refusal is set on each call, as another eg_error may have replaced
 * it. */
static int load(struct eg_request *request) {
    struct form *form = request->form;
    int error = form ? 0 : eg_check_unencoded(request);
    if (error)
        return error;
    if (!form) {
        form = request->form = arena_zalloc(&request->arena, sizeof *form);
        if (!form)
            return EG_ENOMEM;
        form->arena = &request->arena;
        form->error = parse(request);
    }
    return form->refusal.status ? eg_error(request, form->refusal.status, "%s", form->refusal.cause)
                                : form->error;
}

/* ---- Reading ---- */

static const struct form_file *find_file(const struct form *form, const char *name, size_t index) {
    for (size_t i = 0; i < form->file_count; i++)
        if (strcmp(form->files[i].field, name) == 0 && index-- == 0)
            return &form->files[i];
    return NULL;
}

static bool has_text_with_nul(const struct form *form, const char *name) {
    for (size_t i = 0; i < form->file_count; i++)
        if (form->files[i].was_text && strcmp(form->files[i].field, name) == 0)
            return true;
    return false;
}

int eg_form_at(eg_request *req, const char *name, size_t index, const char **value) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    int error = name && value ? load(req) : EG_EINVAL;
    if (error)
        return error;
    if (has_text_with_nul(req->form, name))
        return eg_error(req, 400, "%s has a NUL byte, so it is no text", name);
    *value = parameters_find(&req->form->fields, name, index);
    return 0;
}

int eg_form(eg_request *req, const char *name, const char **value) {
    RESOLVE(req, EG_ECLOSED);
    const char *found = NULL;
    int error = value ? eg_form_at(req, name, 0, &found) : EG_EINVAL;
    if (error)
        return error;
    if (found)
        *value = found;
    if (*value)
        return 0;
    return find_file(req->form, name, 0)
               ? eg_error(req, 400, "%s was sent as a file, and must be a text field", name)
               : eg_error(req, 400, "%s is missing", name);
}

int eg_form_file_at(eg_request *req, const char *name, size_t index, const eg_upload **file) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    int error = name && file ? load(req) : EG_EINVAL;
    if (error)
        return error;
    const struct form_file *found = find_file(req->form, name, index);
    *file = found ? &found->upload : NULL;
    return 0;
}

int eg_form_file(eg_request *req, const char *name, const eg_upload **file) {
    RESOLVE(req, EG_ECLOSED);
    return eg_form_file_at(req, name, 0, file);
}

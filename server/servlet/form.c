/* The functions of eagerd.h that read a form. */
#include "servlet/form.h"

/* A NUL follows `body`. */
static int parse_urlencoded(struct eg_request *request, const char *body, size_t size) {
    struct form *form = request->form;
    size_t fields = 0;
    for (size_t i = 0; size <= FORM_MAX_TEXT_BYTES && i < size; i++)
        fields += body[i] != '&' && (i == 0 || body[i - 1] == '&');
    int error = form_check_size(form, fields, size);
    if (error)
        return error;
    if (strlen(body) != size || strstr(body, "%00"))
        return form_refuse(form, 400, "a form's text has a NUL byte");
    return request_decode_pairs(request, body, &form->fields) ? 0 : EG_ENOMEM;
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
    return multipart ? multipart_parse(request->form, &request->arena, header, body, size)
                     : parse_urlencoded(request, body, size);
}

/* A refusal is prepared on each call, as another eg_error may have replaced it since. */
static int load(struct eg_request *request) {
    struct form *form = request->form;
    if (!form) {
        form = request->form = arena_zalloc(&request->arena, sizeof *form);
        if (!form)
            return EG_ENOMEM;
        form->error = parse(request);
    }
    return form->refusal.status ? eg_error(request, form->refusal.status, "%s", form->refusal.cause)
                                : form->error;
}

int eg_form_at(eg_request *req, const char *name, size_t index, const char **value) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    int error = name && value ? load(req) : EG_EINVAL;
    if (error)
        return error;
    *value = parameters_find(&req->form->fields, name, index);
    return 0;
}

int eg_form(eg_request *req, const char *name, const char **value) {
    RESOLVE(req, EG_ECLOSED);
    const char *found;
    int error = value ? eg_form_at(req, name, 0, &found) : EG_EINVAL;
    if (error)
        return error;
    if (found)
        *value = found;
    return *value ? 0 : eg_error(req, 400, "%s is missing", name);
}

int eg_form_file_at(eg_request *req, const char *name, size_t index, const eg_upload **file) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    int error = name && file ? load(req) : EG_EINVAL;
    if (error)
        return error;
    *file = NULL;
    for (size_t i = 0; !*file && i < req->form->file_count; i++)
        if (strcmp(req->form->files[i].field, name) == 0 && index-- == 0)
            *file = &req->form->files[i].upload;
    return 0;
}

int eg_form_file(eg_request *req, const char *name, const eg_upload **file) {
    RESOLVE(req, EG_ECLOSED);
    return eg_form_file_at(req, name, 0, file);
}

/* Urlencoded and multipart forms. A file lies within the body and has a harmless name, and any
 * bytes survive being uploaded. The input is a Content-Type, a line feed, and the body. */
#include "fuzz.h"

#include "base/chars.h"
#include "base/must.h"
#include "servlet/forms/form.h"
#include "servlet/request/request.h"

#define DASHED_BOUNDARY "--edge"

static int parse(struct eg_request *request, const char *type, struct bytes body) {
    static const struct route route;
    const char *ignored;
    request->route = &route;
    request->body = (struct body){.is_whole = true,
                                  .size = body.size,
                                  .data = must(arena_copy(&request->arena, body.data, body.size))};
    struct header header = {"Content-Type", type, strlen("Content-Type"), (uint32_t)strlen(type)};
    REQUIRE(headers_add(&request->headers, &request->arena, header));
    return eg_form_at(request, "a", 0, &ignored);
}

static void check_file(const eg_upload *file, const struct body *body) {
    const char *name = file->client_name, *data = file->data;
    REQUIRE(data >= body->data && file->size <= body->size &&
            data + file->size <= body->data + body->size);
    REQUIRE(name[0] && name[0] != '.' && name[0] != '-' && !strpbrk(name, "/\\"));
    REQUIRE(length_before_control(name, strlen(name)) == strlen(name));
}

static void check_form(struct bytes type, struct bytes body) {
    struct eg_request request = {0};
    int error = parse(&request, header_value_of(&request.arena, type), body);
    int status = request.error.status;
    REQUIRE(!error || (error == EG_EREPLY && (status == 400 || status == 413 || status == 415)));
    for (size_t i = 0; !error && i < request.form->file_count; i++)
        check_file(&request.form->files[i].upload, &request.body);
    for (size_t i = 0; !error && i < request.form->fields.count; i++) {
        struct parameter field = request.form->fields.items[i];
        REQUIRE(strlen(field.name) + strlen(field.value) <= 3 * body.size); /* in UTF-8 */
    }
    arena_release(&request.arena);
}

static void check_upload(struct bytes content) {
    struct eg_request request = {0};
    struct buffer body = {0};
    const eg_upload *file;
    append_text(&body, DASHED_BOUNDARY
                "\r\nContent-Disposition: form-data; name=f; filename=\"x\"\r\n\r\n");
    append(&body, content.data, content.size);
    append_text(&body, "\r\n" DASHED_BOUNDARY "--\r\n");
    REQUIRE(parse(&request, "multipart/form-data; boundary=edge", BYTES(body.data, body.size)) ==
            0);
    REQUIRE(eg_form_file(&request, "f", &file) == 0 && file);
    REQUIRE(file->size == content.size && memcmp(file->data, content.data, content.size) == 0);
    buffer_free(&body);
    arena_release(&request.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct bytes body = BYTES(data, size), type = take_until(&body, '\n');
    check_form(type, body);
    if (!memmem(body.data, body.size, DASHED_BOUNDARY, strlen(DASHED_BOUNDARY)))
        check_upload(body);
    return 0;
}

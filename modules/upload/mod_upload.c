/* An example of a form with a file: it shows the name and size of that, and keeps nothing. */
#include <eagerd.h>

#define HEAD                                                                                       \
    "<!doctype html>\n"                                                                            \
    "<html lang=en>\n"                                                                             \
    "<meta charset=utf-8>\n"                                                                       \
    "<meta name=viewport content='width=device-width, initial-scale=1'>\n"                         \
    "<link rel=icon href='data:,'>\n"                                                              \
    "<title>Upload</title>\n"

static const char HTML[] = "text/html; charset=utf-8";

static int show_form(eg_request *req) {
    static const char page[] = HEAD "<h1>Upload</h1>\n"
                                    "<form method=post enctype=multipart/form-data>\n"
                                    "<p><label>Title <input name=title></label>\n"
                                    "<p><label>File <input name=file type=file required></label>\n"
                                    "<p><button>Send</button>\n"
                                    "</form>\n";
    return eg_send(req, 200, HTML, page, sizeof page - 1);
}

static int receive(eg_request *req) {
    const char *title = "";
    const eg_upload *file;
    int error = eg_form(req, "title", &title);
    if (!error)
        error = eg_form_file(req, "file", &file);
    if (!error)
        error = eg_set_header(req, "Content-Type", HTML);
    if (error)
        return error;
    if (!file)
        return eg_error(req, 400, "choose a file");

    const char *heading = eg_escape_html(req, *title ? title : "Received");
    const char *name = eg_escape_html(req, file->client_name);
    if (!heading || !name)
        return EG_ENOMEM;
    return eg_textf(req, 200, HEAD "<h1>%s</h1>\n<p>%s has %zu bytes.</p>\n", heading, name,
                    file->size);
}

static int init(eg_mount *mount) {
    int error = eg_route(mount, "GET /", show_form);
    return error ? error : eg_route(mount, "POST /", receive);
}

EG_MODULE(upload, .init = init);

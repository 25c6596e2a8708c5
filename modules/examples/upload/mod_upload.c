/* An example of a file upload: it shows the file's name and size, and stores nothing. */
#include "../common/sample_page.h"

#include <eagerd.h>

#include <stdio.h>

/* The form works without its script. With it, a failure leaves the title and the file in place,
 * and a file that is too large is never sent. FORM takes the limit, as a number and in words. */
/* clang-format off */
#define FORM                                                                                       \
    "<main><h1>Upload</h1>\n"                                                                      \
    "<form method=post enctype=multipart/form-data data-limit=%lld>\n"                             \
    "<label>Title <input name=title></label>\n"                                                    \
    "<label>File <input name=file type=file required></label>\n"                                   \
    "<button>Send</button> <small>%s</small>\n"                                                    \
    "<p role=alert></p></form></main>\n"

static const char SCRIPT[] =
    SAMPLE_SCRIPT
    "<script>\n"
    "const form = find('form'), limit = Number(form.dataset.limit) || Infinity;\n"
    "form.onsubmit = event => {\n"
    "    event.preventDefault();\n"
    "    attempt(form, async () => {\n"
    "        const body = new FormData(form), {name, size} = body.get('file');\n"
    "        const tooLarge = Error(`${name} is too large. ${find('small').textContent}`);\n"
    "        if (size > limit) throw tooLarge;\n"
    "        const reply = await send('', {method: 'POST', body})\n"
    "            .catch(error => { throw error.status == 413 ? tooLarge : error });\n"
    "        const page = new DOMParser().parseFromString(await reply.text(), 'text/html');\n"
    "        find('main').replaceWith(find('main', page));\n"
    "    });\n"
    "};\n"
    "</script>\n";
/* clang-format on */

static int show_form(eg_request *req) {
    static const char *const UNITS[] = {"bytes", "KiB", "MiB", "GiB"};
    long long limit = eg_body_limit(req), amount = limit;
    int unit = 0;
    for (; amount > 0 && amount % 1024 == 0 && unit < 3; unit++)
        amount /= 1024;
    char hint[80] = "";
    if (limit > 0)
        snprintf(hint, sizeof hint, "The limit is %lld %s for the whole form.", amount,
                 UNITS[unit]);
    int error = eg_set_header(req, "Content-Type", SAMPLE_HTML);
    return error ? error : eg_textf(req, 200, SAMPLE_PAGE("Upload") FORM "%s", limit, hint, SCRIPT);
}

static int receive(eg_request *req) {
    const char *title = "";
    const eg_upload *file;
    int error = eg_form(req, "title", &title);
    if (!error)
        error = eg_form_file(req, "file", &file);
    if (!error)
        error = eg_set_header(req, "Content-Type", SAMPLE_HTML);
    if (error)
        return error;
    if (!file)
        return eg_error(req, 400, "choose a file");

    const char *heading = eg_escape_html(req, *title ? title : "Received");
    const char *name = eg_escape_html(req, file->client_name);
    if (!heading || !name)
        return EG_ENOMEM;
    return eg_textf(req, 200,
                    SAMPLE_PAGE("Upload") "<main><h1>%s</h1>\n<p>%s has %zu bytes.</p>\n"
                                          "<p><a href=''>Send another</a></p></main>\n",
                    heading, name, file->size);
}

static int init(eg_mount *mount) {
    int error = eg_route(mount, "GET /", show_form);
    return error ? error : eg_route(mount, "POST /", receive);
}

EG_MODULE(upload, .init = init);

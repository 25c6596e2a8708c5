/* Serves the page and its files from memory. Only Chart.js is not built in: it is the system's. */
#include "dashboard.h"

#include "../../common/fields.h"
#include "../../common/text.h"
#include "embedded.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The Content-Security-Policy. Its last part forbids scripts to turn any text into markup. */
static const char POLICY[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'";
static const char SCRIPT_TYPE[] = "text/javascript; charset=utf-8";
/* How each URL in the page starts. */
static const char URL_START[] = "=\"./";

/* Written only by start and stop, while no handler runs. */
static struct {
    char *data;
    size_t size;
    char absence[512]; /* why there is no data */
} chart_js;

/* Gives 0 or an errno value. */
static int read_chart_js(FILE *file) {
    struct stat about;
    if (fstat(fileno(file), &about) != 0)
        return errno;
    if (!S_ISREG(about.st_mode) || about.st_size == 0)
        return ENODATA;
    chart_js.size = (size_t)about.st_size;
    chart_js.data = malloc(chart_js.size);
    if (!chart_js.data)
        return ENOMEM;
    return fread(chart_js.data, 1, chart_js.size, file) == chart_js.size ? 0 : EIO;
}

int dashboard_start(eg_module *module) {
    FILE *file = fopen(CHART_JS, "re");
    int error = file ? read_chart_js(file) : errno;
    if (file)
        fclose(file);
    if (!error)
        return 0;

    dashboard_stop(module);
    snprintf(chart_js.absence, sizeof chart_js.absence,
             "cannot read %s: %s; on Debian, install libjs-chart.js and reload the server",
             CHART_JS, strerror(error));
    eg_log(NULL, EG_LOG_WARN, "the dashboard has no charts: %s", chart_js.absence);
    return 0;
}

void dashboard_stop(eg_module *module) {
    (void)module;
    free(chart_js.data);
    chart_js.data = NULL;
}

static const struct embedded_file *find_file(const char *name) {
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

/* NULL for the page itself, whose URLs would be wrong among the assets. */
static const char *asset_type(const char *name) {
    static const char *const types[][2] = {
        {".js", SCRIPT_TYPE}, {".css", "text/css; charset=utf-8"}, {".svg", "image/svg+xml"}};
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < sizeof types / sizeof *types; i++)
        if (strcmp(extension, types[i][0]) == 0)
            return types[i][1];
    return NULL;
}

static int send_file(eg_request *req, const char *type, const char *data, size_t size) {
    int error = eg_set_header(req, "Content-Security-Policy", POLICY);
    if (!error)
        error = eg_set_header(req, "X-Content-Type-Options", "nosniff");
    return error ? error : eg_send(req, 200, type, data, size);
}

/* A browser at /a/status resolves URLs against /a/, so they need "status/" before them. At
 * /a/status/ the segment is empty, and they need nothing. */
static void write_prefix(FILE *out, const char *segment) {
    for (const unsigned char *byte = (const unsigned char *)segment; *byte; byte++)
        fprintf(out, strchr(ALPHANUMERICS "-._~", *byte) ? "%c" : "%%%02X", *byte);
    if (*segment)
        fputc('/', out);
}

static void write_page(FILE *out, const char *path) {
    const char *rest = find_file("index.html")->data;
    for (const char *url; (url = strstr(rest, URL_START)); rest = url) {
        url += strlen(URL_START);
        fprintf(out, "%.*s", (int)(url - rest), rest);
        write_prefix(out, strrchr(path, '/') + 1);
    }
    fputs(rest, out);
}

int dashboard_page(eg_request *req) {
    struct memstream memory;
    if (!memstream_open(&memory))
        return EG_ENOMEM;
    write_page(memory.out, eg_path(req));
    char *page = memstream_close(&memory);
    int error = page ? send_file(req, "text/html; charset=utf-8", page, memory.size) : EG_ENOMEM;
    free(page);
    return error;
}

int dashboard_asset(eg_request *req) {
    const char *name = eg_path_param(req, "name"), *type = asset_type(name);
    if (strcmp(name, "chart.js") == 0)
        return chart_js.data ? send_file(req, SCRIPT_TYPE, chart_js.data, chart_js.size)
                             : eg_error(req, 404, "%s", chart_js.absence);
    const struct embedded_file *file = find_file(name);
    return file && type ? send_file(req, type, file->data, file->size)
                        : eg_error(req, 404, "the dashboard has no such file");
}

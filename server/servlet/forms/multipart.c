/* Splits a multipart/form-data body (RFC 7578, RFC 2046 5.1.1) into fields and files. */
#include "base/chars.h"
#include "servlet/forms/form.h"

enum {
    MAX_BOUNDARY_BYTES = 70,
    MAX_PART_HEAD_BYTES = 8192,
};

struct reader {
    struct form *form;
    const char *delimiter; /* LF, two dashes and the boundary */
    size_t delimiter_size;
    const char *end;
    size_t parts, text_bytes;
    size_t copied_file_bytes; /* of the files that are fields too */
};

/* What a part's headers say. A field is NULL if the headers lack it. */
struct part {
    char *name, *file_name;
    const char *type, *charset;
};

/* ---- A part's headers ---- */

/* Makes a file name that names no other folder, is not hidden, and does not look like an option. */
static const char *harmless_name(char *name) {
    for (char *at = name; *at; at++) {
        if (*at == '/' || *at == '\\')
            name = at + 1;
        else if (is_control(*at))
            *at = '_';
    }
    if (*name == '.' || *name == '-')
        *name = '_';
    return *name ? name : "_";
}

static int read_disposition(struct form *form, struct part *part, const char *word, char *rest) {
    enum {
        NAME,
        NAME_EXTENDED,
        FILE_NAME,
        FILE_NAME_EXTENDED,
        PIECE,
        PIECE_EXTENDED,
        COUNT
    };
    static const char *const names[COUNT + 1] = {"name",      "name*",      "filename",
                                                 "filename*", "filename*0", "filename*0*"};
    char *values[COUNT] = {0};
    if (part->name || strcmp(word, "form-data") != 0 || !mime_read_parameters(rest, names, values))
        return form_refuse(form, 400, "a form part has a malformed Content-Disposition");
    if (!values[FILE_NAME] && (values[PIECE] || values[PIECE_EXTENDED]))
        return form_refuse(form, 400, "a form part has its filename in pieces; send it as one");
    int error = form_decode_name(form, values[NAME], values[NAME_EXTENDED], &part->name);
    return error ? error
                 : form_decode_name(form, values[FILE_NAME], values[FILE_NAME_EXTENDED],
                                    &part->file_name);
}

/* RFC 7578, section 4.7, deprecates the transfer encodings that change the bytes. */
static int check_transfer_encoding(struct form *form, const char *word) {
    if (strcmp(word, "binary") == 0 || strcmp(word, "8bit") == 0 || strcmp(word, "7bit") == 0)
        return 0;
    return form_refuse(
        form, 400,
        arena_format(form->arena,
                     "a form part has Content-Transfer-Encoding: %.40s; send its bytes as they are",
                     word));
}

static int read_header(struct form *form, struct part *part, char *line) {
    size_t name_size = token_length(line, strlen(line));
    if (name_size == 0 || line[name_size] != ':' || strpbrk(line, "\r\n"))
        return form_refuse(form, 400, "a form part has a malformed header");
    line[name_size] = '\0';
    char *rest = line + name_size + 1, *word = mime_take_word(&rest);
    if (eg_strcasecmp(line, "Content-Disposition") == 0)
        return read_disposition(form, part, word, rest);
    if (eg_strcasecmp(line, "Content-Transfer-Encoding") == 0)
        return check_transfer_encoding(form, word);
    if (eg_strcasecmp(line, "Content-Type") == 0) {
        part->type = word;
        part->charset = form_charset(rest);
    }
    return 0;
}

static int count_text(struct reader *reader, size_t size) {
    reader->text_bytes += size;
    return form_check_size(reader->form, reader->parts, reader->text_bytes);
}

/* Moves `*at` to the part's content. A part without content may lack the empty line too. */
static int read_head(struct reader *reader, const char **at, const char *end, struct part *part) {
    for (const char *start = *at; *at < end;) {
        size_t left = (size_t)(end - *at), room = MAX_PART_HEAD_BYTES - (size_t)(*at - start);
        const char *line_end = memmem(*at, left < room ? left : room, "\r\n", 2);
        if (!line_end)
            return left > room
                       ? form_refuse(reader->form, 413, "a form part may have 8 KiB of headers")
                       : form_refuse(reader->form, 400, "a form part's headers do not end");
        const char *line = *at;
        *at = line_end + 2;
        if (line == line_end)
            break;
        char *copy;
        size_t size = (size_t)(line_end - line);
        int error = count_text(reader, size);
        if (!error)
            error = form_decode_text(reader->form, NULL, line, size, &copy);
        if (!error)
            error = read_header(reader->form, part, copy);
        if (error)
            return error;
    }
    return 0;
}

/* ---- A part's content ---- */

static int add_field(struct form *form, const char *name, const char *charset, const char *data,
                     size_t size) {
    struct parameters *fields = &form->fields;
    char *value;
    int error = form_decode_text(form, charset, data, size, &value);
    if (error)
        return error;
    fields->items = arena_grow(form->arena, fields->items, fields->count, sizeof *fields->items);
    if (!fields->items)
        return EG_ENOMEM;
    fields->items[fields->count++] =
        (struct parameter){name, value + byte_order_mark_size(value, strlen(value))};
    return 0;
}

/* The default type is text/plain. JSON and XML are text by RFC 8259 and RFC 7303. */
static bool is_text_type(const char *type) {
    if (!type || !*type || strncmp(type, "text/", strlen("text/")) == 0)
        return true;
    const char *suffix = strrchr(type, '+') ? strrchr(type, '+') : strchr(type, '/');
    return suffix && (strcmp(suffix + 1, "json") == 0 || strcmp(suffix + 1, "xml") == 0);
}

static int add_file(struct form *form, const struct part *part, const char *data, size_t size) {
    if ((!part->file_name || !*part->file_name) && size == 0) /* a file input that was left empty */
        return 0;
    form->files = arena_grow(form->arena, form->files, form->file_count, sizeof *form->files);
    if (!form->files)
        return EG_ENOMEM;
    form->files[form->file_count++] = (struct form_file){
        .field = part->name,
        .was_text = !part->file_name && is_text_type(part->type),
        .upload = {.client_name = part->file_name ? harmless_name(part->file_name) : "_",
                   .media_type = part->type ? part->type : "",
                   .data = data,
                   .size = size}};
    return 0;
}

/* A part of a binary type that has no filename is a file. Some clients label plain fields that way,
 * so it is a field too if it can be one. */
static int add_file_and_field(struct reader *reader, const struct part *part, const char *data,
                              size_t size) {
    int error = add_file(reader->form, part, data, size);
    if (error || size > FORM_MAX_TEXT_BYTES - reader->copied_file_bytes || memchr(data, '\0', size))
        return error;
    reader->copied_file_bytes += size;
    return add_field(reader->form, part->name, NULL, data, size);
}

static int read_part(struct reader *reader, const char *at, const char *end) {
    struct part part = {0};
    reader->parts++;
    int error = read_head(reader, &at, end, &part);
    if (error)
        return error;
    if (!part.name)
        return form_refuse(reader->form, 400, "a form part has no name");
    size_t size = (size_t)(end - at);
    if (!part.file_name && !is_text_type(part.type))
        return add_file_and_field(reader, &part, at, size);
    if (part.file_name || (!part.charset && memchr(at, '\0', size)))
        return add_file(reader->form, &part, at, size);
    error = count_text(reader, size);
    return error ? error : add_field(reader->form, part.name, part.charset, at, size);
}

/* ---- The body ---- */

struct boundary {
    const char *start; /* NULL if none was found */
    const char *next;  /* the part after it; NULL after the last */
    bool lacks_cr;     /* after a bare LF; read as content, it would hide a whole part */
};

/* Whether the boundary that ends at `at` is alone on its line. If not, it is only content. */
static bool ends_its_line(const char *at, const char *end, const char **next) {
    bool last = end - at >= 2 && at[0] == '-' && at[1] == '-';
    at += last ? 2 : 0;
    while (at < end && is_blank(*at))
        at++;
    bool crlf = end - at >= 2 && at[0] == '\r' && at[1] == '\n';
    *next = crlf && !last ? at + 2 : NULL;
    return crlf || (last && (at == end || (at + 1 == end && *at == '\n')));
}

static bool starts_with(const char *at, const char *end, const char *text) {
    return (size_t)(end - at) >= strlen(text) && eg_strncasecmp(at, text, strlen(text)) == 0;
}

/* `at` follows a boundary. `start` points to the CRLF before the boundary, or is NULL if there is
 * only an LF. */
static struct boundary judge_boundary(const char *start, const char *at, const char *end) {
    const char *next;
    if (start && ends_its_line(at, end, &next))
        return (struct boundary){.start = start, .next = next};
    return (struct boundary){.lacks_cr = starts_with(at, end, "\nContent-") ||
                                         starts_with(at, end, "\r\nContent-")};
}

static struct boundary find_boundary(const struct reader *reader, const char *from) {
    struct boundary found = {0};
    size_t size = reader->delimiter_size;
    /* Only the delimiter's first byte is an LF, so two matches cannot overlap. */
    for (const char *at = from;
         !found.start && !found.lacks_cr &&
         (at = memmem(at, (size_t)(reader->end - at), reader->delimiter, size));
         at += size)
        found = judge_boundary(at > from && at[-1] == '\r' ? at - 1 : NULL, at + size, reader->end);
    return found;
}

/* Without a preamble, the first boundary has no line break before it. */
static struct boundary first_boundary(const struct reader *reader, const char *body) {
    struct boundary found = {0};
    size_t size = reader->delimiter_size - 1;
    if ((size_t)(reader->end - body) >= size && memcmp(body, reader->delimiter + 1, size) == 0)
        found = judge_boundary(body, body + size, reader->end);
    return found.start || found.lacks_cr ? found : find_boundary(reader, body);
}

static int read_delimiter(struct reader *reader, const char *content_type) {
    char *rest = arena_string(reader->form->arena, content_type), *boundary = NULL;
    if (!rest)
        return EG_ENOMEM;
    mime_take_word(&rest);
    if (!mime_read_parameters(rest, (const char *const[]){"boundary", NULL}, &boundary) ||
        !boundary || !*boundary || strlen(boundary) > MAX_BOUNDARY_BYTES)
        return form_refuse(reader->form, 400,
                           "the Content-Type needs one boundary of 1 to 70 characters");
    reader->delimiter = arena_format(reader->form->arena, "\n--%s", boundary);
    reader->delimiter_size = strlen("\n--") + strlen(boundary);
    return reader->delimiter ? 0 : EG_ENOMEM;
}

int multipart_parse(struct form *form, const char *content_type, const char *body, size_t size) {
    struct reader reader = {.form = form, .end = body + size};
    int error = read_delimiter(&reader, content_type);
    if (error)
        return error;
    struct boundary boundary = first_boundary(&reader, body);
    const char *cause = "the form has no line with its boundary and a CRLF";
    while (!error && boundary.next) {
        const char *part = boundary.next;
        boundary = find_boundary(&reader, part);
        cause = "the form ends before its last boundary";
        error = boundary.start ? read_part(&reader, part, boundary.start) : 0;
    }
    if (boundary.lacks_cr)
        cause = "a form part must begin with a CRLF, its boundary and a CRLF, but has a bare LF";
    return boundary.start ? error : form_refuse(form, 400, cause);
}

/* Chooses a compressed form. Whatever is wrong with one, the client gets the next or the plain
 * file. */
#include "precompressed.h"

#include "../common/codings.h"
#include "conditions.h"

static const struct coding known[CODING_COUNT] = {{"br", ".br"}, {"gzip", ".gz"}, {"zstd", ".zst"}};

static bool add_coding(struct codings *codings, const char *word) {
    const struct coding *coding = NULL;
    for (size_t i = 0; i < CODING_COUNT; i++)
        if (eg_strcasecmp(word, known[i].name) == 0)
            coding = &known[i];
    for (size_t i = 0; i < codings->count; i++)
        if (codings->items[i] == coding)
            return false;
    if (coding)
        codings->items[codings->count++] = coding;
    return coding != NULL;
}

bool codings_read(struct codings *codings, const char *const *words) {
    if (!words[1] && eg_strcasecmp(words[0], "Off") == 0)
        return true;
    for (; *words; words++) {
        if (!add_coding(codings, *words)) {
            eg_log(NULL, EG_LOG_ERROR,
                   "Precompressed %s: it must be Off, or name br, gzip and zstd at most once each",
                   *words);
            return false;
        }
    }
    return true;
}

/* Some compressors copy only the seconds of their input's time. */
static bool is_older(const eg_file *form, const eg_file *plain) {
    const struct version *own = form->note, *source = plain->note;
    return own->modified != source->modified
               ? own->modified < source->modified
               : own->modified_ns != 0 && own->modified_ns < source->modified_ns;
}

/* A form has a URL of its own, which the config may have closed. */
static const eg_file *find_form(eg_request *req, const struct coding *coding, const char *root,
                                const char *path, const eg_file *plain) {
    const char *url_path = eg_format(req, "%s%s", eg_path(req), coding->suffix),
               *form_path = eg_format(req, "%s%s", path, coding->suffix);
    const eg_file *form;
    return url_path && form_path && eg_has_same_rules(req, url_path) &&
                   find_versioned(req, root, form_path, &form) == 0 && form->size > 0 &&
                   !is_older(form, plain)
               ? form
               : NULL;
}

const eg_file *find_precompressed(eg_request *req, const struct codings *codings, const char *root,
                                  const char *path, const eg_file *plain, const char **coding) {
    /* Both need the strong tag, which only the plain file has. */
    if (eg_header(req, "Range") || eg_header(req, "If-Match"))
        return NULL;
    const eg_file *best = NULL;
    int best_weight = 0;
    for (size_t i = 0; i < codings->count; i++) {
        int weight = coding_weight(req, codings->items[i]->name);
        const eg_file *form =
            weight > best_weight ? find_form(req, codings->items[i], root, path, plain) : NULL;
        if (form) {
            best = form;
            best_weight = weight;
            *coding = codings->items[i]->name;
        }
    }
    return best;
}

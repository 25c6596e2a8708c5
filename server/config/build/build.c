/* Builds a config from a document: applies each line through its row, fills in defaults, runs the
 * features' `finish` hooks, and merges the locations. */
#include "config/build/features.h"

static void apply_line(struct builder *builder, const struct node *node);

/* The struct that stores the row's value, in the builder's current context. */
static void *values_for(struct builder *builder, const struct feature *feature,
                        const struct directive *row) {
    switch (directive_scope(row)) {
    case IN_EXECUTOR:
        return builder->executor ? &builder->executor->written : &builder->config->alarm_defaults;
    case IN_LOCATION:
        return feature_values(feature, IN_LOCATION,
                              builder->section ? builder->section
                                               : &builder->host->location_defaults);
    case IN_HOST:
        return feature_values(feature, IN_HOST, builder->host);
    default:
        return feature_values(feature, IN_SERVER, builder->config);
    }
}

static void store(struct builder *builder, const struct feature *feature,
                  const struct directive *row, struct word word) {
    if (row->type == VALUE_PATH)
        word.text = config_path(builder->config, word.text);
    directive_store(row, word, values_for(builder, feature, row), builder->diag);
}

static void unset_host(struct host_config *host) {
    features_unset(IN_HOST, host);
    features_unset(IN_LOCATION, &host->location_defaults);
}

static void apply_section(const struct builder *outer, const struct directive *row,
                          const struct node *node) {
    struct builder inner = *outer;
    row->apply(&inner, node);
    if (inner.context == outer->context) /* `apply` refused the section */
        return;
    if (inner.context == IN_HOST)
        unset_host(inner.host);
    if (inner.section)
        features_unset(IN_LOCATION, inner.section);
    for (const struct node *line = node->children; line; line = line->next)
        apply_line(&inner, line);
    for (const struct feature *each = features; inner.section && each->rows; each++)
        if (each->end_section)
            each->end_section(&inner, node);
}

/* An unknown directive may belong to a module, and that can be checked only after the modules are
 * loaded. */
static void apply_unknown(struct builder *builder, const struct node *node) {
    if (builder->executor && directive_bundled_owner(node->name))
        diag_add(builder->diag, node->pos, "%s is not allowed inside <Executor>", node->name);
    else if (node->name[0] == '<' || builder->executor || !builder->loads_modules)
        directive_report_unknown(node, (struct nearest){0}, builder->diag);
    else
        add_module_line(builder, node);
}

static void apply_line(struct builder *builder, const struct node *node) {
    const struct feature *feature;
    const struct directive *row = feature_find_row(node->name, &feature);
    if (!row)
        apply_unknown(builder, node);
    else if (!directive_check_context(row, node, builder->context, builder->diag) ||
             !directive_check_words(row, node, builder->diag))
        return;
    else if (row->name[0] == '<')
        apply_section(builder, row, node);
    else if (row->apply)
        row->apply(builder, node);
    else
        store(builder, feature, row, (struct word){node->words[0], node->pos});
}

/* Skips executor settings. settings_resolve fills in their defaults after applying live values. */
static void store_defaults(struct builder *builder) {
    for (const struct feature *each = features; each->rows; each++)
        for (const struct directive *row = each->rows; row->name; row++)
            if (row->type != VALUE_CUSTOM && row->fallback && row->contexts != IN_EXECUTOR &&
                !directive_is_set(row, values_for(builder, each, row)))
                store(builder, each, row, (struct word){.text = row->fallback});
}

void config_build(struct config *config, const struct document *document,
                  struct diagnostics *diag) {
    *config = (struct config){.document = document};
    struct builder builder = {.config = config,
                              .diag = diag,
                              .context = IN_SERVER,
                              .loads_modules = node_find(document->first, "LoadModule") != NULL};
    diag_add_lines(&config->warnings, document->warnings.lines.data);
    for (const struct feature *each = features; each->rows; each++)
        if (each->begin)
            each->begin(&builder);
    features_unset(IN_SERVER, config);
    unset_host(builder.host);

    for (const struct node *line = document->first; line; line = line->next)
        apply_line(&builder, line);

    store_defaults(&builder);
    for (struct host_config *main = config->hosts, *host = main + 1;
         host < main + config->host_count; host++) {
        features_merge(IN_HOST, host, main, host);
        features_merge(IN_LOCATION, &host->location_defaults, &main->location_defaults,
                       &host->location_defaults);
    }
    for (const struct feature *each = features; each->rows; each++)
        if (each->finish)
            each->finish(&builder);
    merge_locations(&builder);
    /* Only without other errors, since the line that could not be read may be the Listen. */
    if (diag->count == 0 && !document->is_text && !node_find(document->first, "Listen"))
        diag_add(diag, (struct source_pos){document->file, 0},
                 "there is no Listen directive; add one, such as: Listen 127.0.0.1:8080");
}

void config_free(struct config *config) {
    diag_free(&config->warnings);
    arena_release(&config->arena);
}

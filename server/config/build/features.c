/* The list of the core's features. Its order decides the order of `eagerd -L`, of the hook calls,
 * and of equally near suggestions for a typo. */
#include "config/build/features.h"

#include <assert.h>

#define SERVER(member) .offsets[IN_SERVER] = offsetof(struct config, member)
#define HOST(member) .offsets[IN_HOST] = offsetof(struct host_config, member)
#define LOCATION(member) .offsets[IN_LOCATION] = offsetof(struct location_config, member)
#define LINES(member) .lines = offsetof(struct location_config, member)

const struct feature features[] = {
    {.rows = reader_rows},
    {listen_rows, SERVER(listen), .finish = finish_listens},
    {.rows = module_rows},
    {process_rows, SERVER(process), .finish = finish_process},
    {connection_rows, SERVER(connections), .begin = begin_connections},
    {request_limit_rows, SERVER(limits), LOCATION(limits)},
    {.rows = error_document_rows},
    {lifecycle_rows, SERVER(lifecycle)},
    {host_rows, .begin = begin_hosts, .finish = finish_hosts},
    {tls_rows, HOST(tls), .finish = finish_tls},
    {http2_rows, SERVER(http2), .finish = finish_protocols},
    {log_rows, SERVER(logs), .finish = finish_logs},
    {executor_rows, .begin = begin_executors, .finish = finish_executors},
    {.rows = executor_setting_rows},
    {plugin_rows, .finish = finish_plugins},
    {redirect_rows, .finish = finish_redirects, .combine = combine_redirects,
     .merge = merge_redirects},
    {.rows = location_rows},
    {handler_rows, LOCATION(handler), .combine = combine_handlers, .resolve = resolve_handler,
     .merge = merge_handlers},
    {filter_rows, LINES(filters.chain), .resolve = resolve_filters, .merge = merge_filters},
    {access_rows, LINES(access.written), .end_section = record_guards, .combine = combine_guards,
     .resolve = resolve_requirements, .merge = merge_access},
    {module_line_rows, LINES(module_lines.written), .finish = finish_module_lines,
     .resolve = resolve_module_lines, .merge = merge_module_lines},
    {0},
};

void *feature_values(const struct feature *feature, enum context scope, const void *scope_struct) {
    assert(feature->offsets[scope] && "the list above must say where the feature's struct is");
    return (char *)scope_struct + feature->offsets[scope];
}

const struct directive *feature_find_row(const char *name, const struct feature **feature) {
    for (*feature = features; (*feature)->rows; ++*feature) {
        const struct directive *row = rows_find((*feature)->rows, name);
        if (row)
            return row;
    }
    return NULL;
}

const struct directive *directive_find(const char *name) {
    return feature_find_row(name, &(const struct feature *){NULL});
}

void features_unset(enum context scope, void *scope_struct) {
    for (const struct feature *each = features; each->rows; each++)
        if (each->offsets[scope])
            rows_unset(each->rows, scope, feature_values(each, scope, scope_struct));
}

void features_merge(enum context scope, void *scope_struct, const void *outer, const void *inner) {
    for (const struct feature *each = features; each->rows; each++)
        if (each->offsets[scope])
            rows_merge(each->rows, scope, feature_values(each, scope, scope_struct),
                       feature_values(each, scope, outer), feature_values(each, scope, inner));
}

void directives_print(void) {
    for (const struct feature *each = features; each->rows; each++)
        for (const struct directive *row = each->rows; row->name; row++)
            directive_print(row);
}

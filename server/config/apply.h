/* The directives that are more than one stored value. An `apply_` function takes one occurrence; a
 * `finish_` function runs once all have been seen. */
#pragma once

#include "config/directive.h"

#include <string.h>

/* Appends a zeroed item to one of the config's arrays and gives its address. */
#define CONFIG_ADD(config, items, count)                                                           \
    ((config)->items = must(                                                                       \
         arena_grow(&(config)->arena, (config)->items, (config)->count, sizeof *(config)->items)), \
     memset(&(config)->items[(config)->count++], 0, sizeof *(config)->items))

void indexes_add(struct config *config, struct indexes *indexes, size_t index);

/* The number that a tree, at first NULL, keeps for the name. It starts as 0. */
size_t *number_for(struct config *config, void **tree, const char *name);

/* Of the scheme that the URL starts with, its colon included; or 0. */
size_t scheme_length(const char *url);

#define DEFAULT_READ_TIMEOUT "handshake=20 header=20 body=20,MinRate=500"
#define DEFAULT_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

void apply_listen(struct builder *builder, const struct node *node);
void apply_load_module(struct builder *builder, const struct node *node);
void apply_read_timeout(struct builder *builder, const struct node *node);

void apply_certificate(struct builder *builder, const struct node *node);
void apply_certificate_key(struct builder *builder, const struct node *node);
void apply_certificate_chain(struct builder *builder, const struct node *node);
void apply_ssl_engine(struct builder *builder, const struct node *node);
void apply_ssl_protocol(struct builder *builder, const struct node *node);
void apply_cipher_suite(struct builder *builder, const struct node *node);
void apply_protocols(struct builder *builder, const struct node *node);
void finish_tls(struct builder *builder);
void finish_listens(struct builder *builder);

void finish_account(struct builder *builder);
/* By name or number. Reports it in the directive's name if there is none. */
void find_group(struct builder *builder, const char *directive, struct word group, int64_t *gid);

void apply_error_log(struct builder *builder, const struct node *node);
void apply_log_format(struct builder *builder, const struct node *node);
void apply_custom_log(struct builder *builder, const struct node *node);
void finish_logs(struct builder *builder);
/* Made absolute. It reports what is no file. */
struct word log_path(struct builder *builder, const char *path, struct source_pos pos);

void apply_collect(struct builder *builder, const struct node *node);
void apply_notify(struct builder *builder, const struct node *node);
void apply_config_centre(struct builder *builder, const struct node *node);
void finish_plugins(struct builder *builder);

void begin_executors(struct builder *builder);
void apply_executor(struct builder *builder, const struct node *node);
void apply_task_wrapper(struct builder *builder, const struct node *node);
void finish_executors(struct builder *builder);

void begin_hosts(struct builder *builder);
void apply_virtual_host(struct builder *builder, const struct node *node);
void apply_server_name(struct builder *builder, const struct node *node);
void apply_server_alias(struct builder *builder, const struct node *node);
void finish_hosts(struct builder *builder);
void begin_host_groups(struct builder *builder);
void finish_host_groups(struct builder *builder);

/* Until finish_locations, config.locations holds the sections as they are written. A `gather_`
 * function gives the section of a host and a path its own lines. */
void apply_location(struct builder *builder, const struct node *node);
void finish_locations(struct builder *builder);
/* Reports it in the directive's name if no LoadModule has that one. */
bool find_module(struct builder *builder, const char *directive, struct word name, size_t *index);

void apply_error_document(struct builder *builder, const struct node *node);
void apply_local_error_document(struct builder *builder, const struct node *node);

void apply_filter(struct builder *builder, const struct node *node);
void gather_filters(struct builder *builder, struct location_config *section);
/* Adds the section's to the chain that the location has so far. */
void merge_filters(struct builder *builder, struct location_config *location,
                   const struct location_config *section);

void apply_redirect(struct builder *builder, const struct node *node);
void combine_redirects(struct location_redirects *first, const struct location_redirects *later);
void merge_redirects(struct builder *builder, struct location_redirects *merged,
                     const struct location_redirects *section);

void apply_require(struct builder *builder, const struct node *node);
void gather_requirements(struct builder *builder, struct location_config *section);

/* For the <Location> that has just been read. */
void note_guards(struct builder *builder, const struct node *node);
void combine_guards(struct builder *builder, struct location_config *first,
                    const struct location_config *later);
/* For a location that is otherwise merged, from the top level's section of its path and its host's.
 * `outer` is the location around it, or NULL for "/". */
void merge_guards(struct builder *builder, struct location_config *location,
                  const struct location_config *outer,
                  const struct location_config *const sections[2]);

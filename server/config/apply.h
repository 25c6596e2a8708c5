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

#define DEFAULT_READ_TIMEOUT "header=20 body=20,MinRate=500"

void apply_listen(struct builder *builder, const struct node *node);
void apply_load_module(struct builder *builder, const struct node *node);
void apply_read_timeout(struct builder *builder, const struct node *node);

void finish_listens(struct builder *builder);

void finish_account(struct builder *builder);
/* By name or number. Reports it in the directive's name if there is none. */
void find_group(struct builder *builder, const char *directive, struct word group, int64_t *gid);

void apply_error_log(struct builder *builder, const struct node *node);
void apply_log_format(struct builder *builder, const struct node *node);
void apply_custom_log(struct builder *builder, const struct node *node);
void finish_logs(struct builder *builder);
/* Made absolute. It reports what is no file. */
struct word log_path(struct builder *builder, const char *path, struct place place);

void apply_collect(struct builder *builder, const struct node *node);
void apply_notify(struct builder *builder, const struct node *node);
void apply_config_centre(struct builder *builder, const struct node *node);
void finish_outlets(struct builder *builder);

void begin_executors(struct builder *builder);
void apply_executor(struct builder *builder, const struct node *node);
void apply_task_wrapper(struct builder *builder, const struct node *node);
void finish_executors(struct builder *builder);

void apply_location(struct builder *builder, const struct node *node);
void finish_locations(struct builder *builder);
/* Reports it in the directive's name if no LoadModule has that one. */
bool find_module(struct builder *builder, const char *directive, struct word name, size_t *index);

void apply_error_document(struct builder *builder, const struct node *node);
void apply_local_error_document(struct builder *builder, const struct node *node);

void apply_filter(struct builder *builder, const struct node *node);
void merge_filters(struct builder *builder, struct location_config *location,
                   const struct location_config *outer);

void apply_require(struct builder *builder, const struct node *node);
void merge_requirements(struct builder *builder, struct location_config *location,
                        const struct location_config *outer);

/* Adds the executors, finds one by its name, and resolves their settings. */
#include "base/chars.h"
#include "config/features/builder.h"
#include "config/features/executors/layers.h"

#include <string.h>

enum {
    MAX_NAME_BYTES = 64
};

int config_executor_index(const struct config *config, const char *name) {
    for (size_t i = 0; i < config->executor_count; i++)
        if (eg_strcasecmp(config->executors[i].name.text, name) == 0)
            return (int)i;
    return -1;
}

static struct executor_config *find_or_add(struct builder *builder, struct word name) {
    struct config *config = builder->config;
    int index = config_executor_index(config, name.text);
    if (index >= 0)
        return &config->executors[index];
    if (!has_room_for(builder, name.pos, config->executor_count, MAX_EXECUTORS, "executors"))
        return NULL;
    struct executor_config *executor = CONFIG_ADD(config, executors, executor_count);
    executor->name = name;
    settings_unset(&executor->written);
    return executor;
}

void begin_executors(struct builder *builder) {
    settings_unset(&builder->config->alarm_defaults);
    find_or_add(builder, (struct word){.text = "default"});
    find_or_add(builder, (struct word){.text = "admin"});
}

bool executor_name_check(struct word name, const char *what, struct diagnostics *diag) {
    return (!has_control(name.text) && strlen(name.text) <= MAX_NAME_BYTES) ||
           diag_add(diag, name.pos, "%s has at most %d bytes, and no control character", what,
                    MAX_NAME_BYTES);
}

void apply_executor(struct builder *builder, const struct node *node) {
    struct word name = {node->words[0], node->pos};
    executor_name_check(name, "an executor's name", builder->diag);
    builder->executor = find_or_add(builder, name);
    if (!builder->executor)
        return;
    builder->executor->name.pos = node->pos;
    builder->context = IN_EXECUTOR;
}

void apply_task_wrapper(struct builder *builder, const struct node *node) {
    struct executor_config *executor = builder->executor;
    for (size_t i = 0; i < node->word_count; i++) {
        if (executor->wrapper_count == MAX_WRAPPERS) {
            diag_add(builder->diag, node->pos, "executor \"%s\" has more than %d wrappers",
                     executor->name.text, MAX_WRAPPERS);
            return;
        }
        ARENA_ADD(&builder->config->arena, executor->wrappers, executor->wrapper_count)->name =
            (struct word){node->words[i], node->pos};
    }
}

bool config_find_executor(const struct config *config, const char *name, size_t *index,
                          struct text *problem) {
    int found = config_executor_index(config, name);
    if (found >= 0) {
        *index = (size_t)found;
        return true;
    }
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < config->executor_count; i++)
        nearest_offer(&nearest, config->executors[i].name.text);
    text_format(problem, "no <Executor> section has the name \"%s\"%s", name,
                nearest_is_typo(&nearest) ? nearest_hint(&nearest)
                                          : "; add one, even if it is empty");
    return false;
}

static void inherit_alarms(const struct config *config, struct executor_config *executor) {
    const struct directive *row;
    for (size_t i = 0; (row = setting_row(i)); i++)
        if (row->is_for_alarms && setting_applies(row, executor) &&
            setting_value(&executor->written, row) == UNSET)
            *setting_slot(&executor->written, row) = setting_value(&config->alarm_defaults, row);
}

void finish_executors(struct builder *builder) {
    for (size_t i = 0; i < builder->config->executor_count; i++) {
        struct executor_config *executor = &builder->config->executors[i];
        struct resolved_settings resolved;
        inherit_alarms(builder->config, executor);
        settings_resolve(&resolved, executor, NULL, 0, builder->diag);
        executor->effective = resolved.values;
        for (size_t j = 0; j < executor->wrapper_count; j++)
            find_module(builder, "TaskWrapper", executor->wrappers[j].name,
                        &executor->wrappers[j].module);
        if (executor->written.thread_name_prefix.text)
            executor_name_check(executor->written.thread_name_prefix, "ThreadNamePrefix",
                                builder->diag);
    }
}

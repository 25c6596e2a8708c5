/* Looks up the module and the executor that a section names, and merges them. */
#include "config/features/builder.h"

void combine_handlers(struct builder *builder, struct location_config *first,
                      const struct location_config *later) {
    struct word name = first->handler.name;
    if (name.text && later->handler.name.text)
        diag_add(builder->diag, later->handler.name.pos, "%s already has a SetHandler at %s:%u",
                 first->path.text, name.pos.file, name.pos.line);
}

void resolve_handler(struct builder *builder, struct location_config *section) {
    struct location_handler *handler = &section->handler;
    if (handler->name.text && eg_strcasecmp(handler->name.text, "None") != 0 &&
        find_module(builder, "SetHandler", handler->name, &handler->module))
        handler->mount = section;

    char memory[512];
    struct text problem = TEXT_IN(memory);
    /* The search for a typo is slow, so it is skipped once no more errors are shown. */
    if (handler->executor_name.text && !diag_is_full(builder->diag) &&
        !config_find_executor(builder->config, handler->executor_name.text, &handler->executor,
                              &problem))
        diag_add(builder->diag, handler->executor_name.pos, "Executor: %s", text_end(&problem));
}

static void overlay(struct location_handler *merged, const struct location_handler *section) {
    if (section->name.text) {
        merged->mount = section->mount;
        merged->module = section->module;
    }
    if (section->executor_name.text)
        merged->executor = section->executor;
}

void merge_handlers(struct builder *builder, const struct merge *merge) {
    (void)builder;
    struct location_handler *merged = &merge->location->handler, *own = &merge->own->handler;
    const struct location_handler *shared = &merge->shared->handler;
    /* Point the mount at the merged location. The main server is merged first, so virtual hosts
     * that inherit this section see the main server's location as their mount. */
    if (own->mount)
        own->mount = merge->location;
    merged->name = own->name;
    merged->executor_name = own->executor_name;
    if (shared->name.text || own->name.text)
        merged->names_executor = false;
    if (shared->executor_name.text || own->executor_name.text)
        merged->names_executor = true;
    overlay(merged, shared);
    overlay(merged, own);
}

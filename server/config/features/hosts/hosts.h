/* <VirtualHost>, ServerName and ServerAlias. They fill in struct host_config of config.h. */
#pragma once

#include "config/features/hosts/lookup.h"
#include "config/schema/directive.h"

void begin_hosts(struct builder *builder);
void apply_virtual_host(struct builder *builder, const struct node *node);
void apply_server_name(struct builder *builder, const struct node *node);
void apply_server_alias(struct builder *builder, const struct node *node);
void finish_hosts(struct builder *builder);

/* In groups.c. */
void finish_host_groups(struct builder *builder);

/* clang-format off */
static const struct directive host_rows[] = {
    {.name = "<VirtualHost", .syntax = "ADDRESS[:PORT]...", .contexts = IN_SERVER,
     .optional_words = 63, .apply = apply_virtual_host,
     .help = "Applies its content to the requests for one site; an address is an IP address or *"},
    {.name = "ServerName", .syntax = "[SCHEME://]NAME[:PORT]", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_server_name,
     .derived = "none; logs show the top level's, or the machine's name",
     .help = "The name that chooses this host among those of its address"},
    {.name = "ServerAlias", .syntax = "NAME...", .contexts = IN_HOST, .optional_words = 999,
     .apply = apply_server_alias,
     .help = "Further names of this host, which may have the wildcards * and ?"},
    {0},
};
/* clang-format on */

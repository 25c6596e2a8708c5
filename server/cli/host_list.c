/* Lists each address with its hosts, in the order in which their names are tried. */
#include "cli/host_list.h"

#include <stdio.h>

static void print_host(const struct host_config *host, bool is_default) {
    printf("    %s %s (%s:%u)\n", is_default ? "default server" : "namevhost",
           host->name.text ? host->name.text : "without a name", host->pos.file, host->pos.line);
    for (size_t i = 0; i < host->alias_count; i++)
        printf("        %salias %s\n", strpbrk(host->aliases[i].text, "*?") ? "wild " : "",
               host->aliases[i].text);
}

void host_list_print(const struct config *config) {
    puts("VirtualHost configuration:");
    for (size_t i = 1; i < config->group_count; i++) {
        const struct host_group *group = &config->groups[i];
        char memory[HOST_ADDRESS_BYTES];
        struct text address = TEXT_IN(memory);
        host_address_print(&address, &group->address);
        puts(text_end(&address));
        for (size_t j = 0; j < group->host_count; j++)
            print_host(group->hosts[j], j == 0);
    }
    printf("Main server: %s\n", config->hosts[0].canonical_name);
}

/* Parses Protocols. */
#include "config/features/builder.h"

/* Several Protocols lines accumulate, as in httpd. */
void apply_protocols(struct builder *builder, const struct node *node) {
    struct host_protocols *protocols = &builder->host->protocols;
    protocols->is_written = true;
    for (size_t i = 0; i < node->word_count; i++) {
        if (eg_strcasecmp(node->words[i], "h2") == 0) {
            protocols->prefers_h2 |= !protocols->has_http1;
            protocols->has_h2 = true;
        } else if (eg_strcasecmp(node->words[i], "h2c") == 0) {
            protocols->has_h2c = true;
        } else if (eg_strcasecmp(node->words[i], "http/1.1") == 0) {
            protocols->has_http1 = true;
        } else {
            diag_add(builder->diag, node->pos, "Protocols %s: there are h2, h2c and http/1.1",
                     node->words[i]);
        }
    }
}

void finish_protocols(struct builder *builder) {
    struct host_config *main = &builder->config->hosts[0];
    if (!main->protocols.is_written)
        main->protocols = (struct host_protocols){.has_h2 = true, .prefers_h2 = true};
    for (struct host_config *host = main; host < main + builder->config->host_count; host++)
        if (!host->protocols.is_written)
            host->protocols = main->protocols;
}

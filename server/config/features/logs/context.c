/* Formats the tags that name a request in the error log, for the front and generations alike. */
#include "config/config.h"

static void add_tag(struct text *text, const char *opening, const char *value) {
    text_string(text, opening);
    text_string(text, value);
    text_string(text, "] ");
}

void log_context_add(struct text *text, const union address *peer, const char *id,
                     const struct host_config *host, const char *route) {
    char ip[INET6_ADDRSTRLEN];
    text_format(text, "[client %s:%u] ", address_ip_text(peer, ip), address_port(peer));
    add_tag(text, "[id ", id);
    if (host && host->is_virtual)
        add_tag(text, "[host ", host->label);
    if (route)
        add_tag(text, "[route ", route);
}

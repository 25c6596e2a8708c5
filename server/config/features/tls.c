/* Parses the SSL directives, and checks them against the Listen lines. */
#include "base/list.h"
#include "config/features/builder.h"

/* ---- Files ---- */

static struct word file_in(struct builder *builder, const struct node *node) {
    return (struct word){config_path(builder->config, node->words[0]), node->pos};
}

static void add_file(struct builder *builder, const struct node *node, struct word *files,
                     size_t *count) {
    if (*count == MAX_CERTIFICATES)
        diag_add(builder->diag, node->pos, "a host has more than %d of %s", MAX_CERTIFICATES,
                 node->name);
    else
        files[(*count)++] = file_in(builder, node);
}

void apply_certificate(struct builder *builder, const struct node *node) {
    struct tls_config *tls = &builder->host->tls;
    add_file(builder, node, tls->certificates, &tls->certificate_count);
}

void apply_certificate_key(struct builder *builder, const struct node *node) {
    struct tls_config *tls = &builder->host->tls;
    add_file(builder, node, tls->keys, &tls->key_count);
}

void apply_certificate_chain(struct builder *builder, const struct node *node) {
    builder->host->tls.chain = file_in(builder, node);
}

/* ---- Settings ---- */

void apply_ssl_engine(struct builder *builder, const struct node *node) {
    builder->host->tls.engine = (struct word){node->words[0], node->pos};
    if (eg_strcasecmp(node->words[0], "On") != 0 && eg_strcasecmp(node->words[0], "Off") != 0)
        diag_add(builder->diag, node->pos, "SSLEngine must be On or Off");
}

/* A version without + or - replaces the versions before it, as in httpd. */
void apply_ssl_protocol(struct builder *builder, const struct node *node) {
    static const struct {
        const char *name;
        unsigned versions;
    } known[] = {{"all", TLS_1_2 | TLS_1_3},
                 {"TLSv1.2", TLS_1_2},
                 {"TLSv1.3", TLS_1_3},
                 {"TLSv1.1", 0},
                 {"TLSv1", 0},
                 {"SSLv3", 0},
                 {"SSLv2", 0}};
    unsigned versions = 0;
    for (size_t i = 0; i < node->word_count; i++) {
        const char *word = node->words[i], *name = word + (word[0] == '+' || word[0] == '-');
        size_t found = 0;
        while (found < array_length(known) && eg_strcasecmp(known[found].name, name) != 0)
            found++;
        if (found == array_length(known) || (!known[found].versions && word[0] != '-')) {
            diag_add(builder->diag, node->pos,
                     "SSLProtocol %s: only TLSv1.2, TLSv1.3 and all can be turned on", word);
            return;
        }
        versions = word[0] == '-' ? versions & ~known[found].versions
                                  : known[found].versions | (word[0] == '+' ? versions : 0);
    }
    if (!versions)
        diag_add(builder->diag, node->pos,
                 "SSLProtocol leaves no version on; begin with all, as in: all -TLSv1.2");
    builder->host->tls.versions = versions;
}

void apply_cipher_suite(struct builder *builder, const struct node *node) {
    struct tls_config *tls = &builder->host->tls;
    const char *kind = node->word_count > 1 ? node->words[0] : "SSL";
    struct word list = {node->words[node->word_count - 1], node->pos};
    if (eg_strcasecmp(kind, "SSL") == 0)
        tls->ciphers = list;
    else if (eg_strcasecmp(kind, "TLSv1.3") == 0)
        tls->ciphers_1_3 = list;
    else
        diag_add(builder->diag, node->pos,
                 "SSLCipherSuite: ciphers are joined by colons, and may follow SSL or TLSv1.3");
}

static bool is_same_list(struct word a, struct word b) {
    return a.text == b.text || (a.text && b.text && strcmp(a.text, b.text) == 0);
}

bool tls_has_same_rules(const struct tls_config *a, const struct tls_config *b) {
    return a->versions == b->versions && is_same_list(a->ciphers, b->ciphers) &&
           is_same_list(a->ciphers_1_3, b->ciphers_1_3);
}

/* ---- Checks and inheritance ---- */

static void check_files(const struct tls_config *tls, struct diagnostics *diag) {
    if (tls->key_count > tls->certificate_count)
        diag_add(diag, tls->keys[tls->certificate_count].pos,
                 "SSLCertificateKeyFile has no SSLCertificateFile beside it");
    else if (tls->chain.text && tls->certificate_count == 0)
        diag_add(diag, tls->chain.pos,
                 "SSLCertificateChainFile has no SSLCertificateFile beside it");
}

static void inherit(struct tls_config *tls, const struct tls_config *main) {
    tls->needs_own_context = tls->certificate_count || tls->versions || tls->ciphers.text ||
                             tls->ciphers_1_3.text || tls->honours_order != main->honours_order ||
                             tls->has_tickets != main->has_tickets;
    if (tls->certificate_count == 0) {
        memcpy(tls->certificates, main->certificates, sizeof tls->certificates);
        memcpy(tls->keys, main->keys, sizeof tls->keys);
        tls->chain = main->chain;
        tls->certificate_count = main->certificate_count;
        tls->key_count = main->key_count;
    }
    tls->versions = tls->versions ? tls->versions : main->versions;
    tls->ciphers = tls->ciphers.text ? tls->ciphers : main->ciphers;
    tls->ciphers_1_3 = tls->ciphers_1_3.text ? tls->ciphers_1_3 : main->ciphers_1_3;
}

/* Whether there is a <VirtualHost *:port>. If so, a <VirtualHost *> gets no connection on that
 * port. */
static bool has_wildcard_host_on(const struct config *config, uint16_t port) {
    for (size_t i = 1; port && i < config->group_count; i++)
        if (config->groups[i].address.port == port &&
            IN6_IS_ADDR_UNSPECIFIED(&config->groups[i].address.ip))
            return true;
    return false;
}

/* The first https (or, if not `is_secure`, http) Listen that can reach the host; or NULL. */
static const struct listen_config *listen_of(const struct config *config,
                                             const struct host_config *host, bool is_secure) {
    for (size_t i = 0; i < config->listen_count; i++) {
        const struct listen_config *listen = &config->listens[i];
        struct host_address own = host_address_of(&listen->address);
        bool reaches = !host->is_virtual;
        for (size_t j = 0; j < host->address_count; j++) {
            const struct host_address *address = &host->addresses[j];
            reaches |= (address->port ? address->port == own.port
                                      : !IN6_IS_ADDR_UNSPECIFIED(&address->ip) ||
                                            !has_wildcard_host_on(config, own.port)) &&
                       (IN6_IS_ADDR_UNSPECIFIED(&address->ip) || IN6_IS_ADDR_UNSPECIFIED(&own.ip) ||
                        IN6_ARE_ADDR_EQUAL(&address->ip, &own.ip));
        }
        if (reaches && listen->is_secure == is_secure)
            return listen;
    }
    return NULL;
}

/* Only Listen turns TLS on. Refuse a config that expects another line to do so, since it would
 * serve in the clear. */
static void check_listens(const struct config *config, const struct host_config *host,
                          struct diagnostics *diag) {
    const struct tls_config *tls = &host->tls;
    const struct listen_config *secure = listen_of(config, host, true);
    bool is_on = tls->engine.text && eg_strcasecmp(tls->engine.text, "On") == 0;
    if (!secure && (is_on || tls->certificate_count > 0))
        diag_add(diag, is_on ? tls->engine.pos : tls->certificates[0].pos,
                 "%s has no effect: TLS is turned on by a Listen%s, as in: Listen 8443 https",
                 is_on ? "SSLEngine" : "SSLCertificateFile",
                 host->is_virtual ? " with this <VirtualHost>'s address and port" : "");
    else if (is_on && host->is_virtual && listen_of(config, host, false))
        diag_add(diag, tls->engine.pos,
                 "SSLEngine is On, but this host is also on Listen %s, in the clear; give it the "
                 "port of https, as in <VirtualHost *:443>",
                 listen_of(config, host, false)->written.text);
    else if (secure && (host->is_virtual || config->host_count == 1) && tls->engine.text && !is_on)
        diag_add(diag, tls->engine.pos, "SSLEngine cannot turn off the TLS of Listen %s",
                 secure->written.text);
    else if (secure && host->is_virtual && !tls->certificate_count &&
             !config->hosts[0].tls.certificate_count)
        diag_add(diag, host->pos,
                 "this host is on Listen %s https, and has no SSLCertificateFile; add one, here "
                 "or at the top level, or give the host another port",
                 secure->written.text);
}

/* The main server answers on an https Listen whose port no virtual host has, and then needs a
 * certificate. */
static void check_main_server(const struct config *config, struct diagnostics *diag) {
    for (size_t i = 0; i < config->listen_count && !config->hosts[0].tls.certificate_count; i++) {
        const struct listen_config *listen = &config->listens[i];
        uint16_t port = host_address_of(&listen->address).port;
        bool has_host = false;
        for (size_t j = 1; j < config->group_count; j++)
            has_host |= !config->groups[j].address.port || config->groups[j].address.port == port;
        if (listen->is_secure && !has_host) {
            diag_add(diag, listen->written.pos,
                     "Listen %s is for https, which needs an SSLCertificateFile",
                     listen->written.text);
            return;
        }
    }
}

void finish_tls(struct builder *builder) {
    static const struct tls_config defaults = {.versions = TLS_1_2 | TLS_1_3,
                                               .ciphers.text = DEFAULT_CIPHERS};
    struct config *config = builder->config;
    struct host_config *main = &config->hosts[0];
    bool knows_listens = config->listen_count > 0 && builder->diag->count == 0;
    if (knows_listens)
        check_main_server(config, builder->diag);
    for (struct host_config *host = main; host < main + config->host_count; host++) {
        check_files(&host->tls, builder->diag);
        if (knows_listens)
            check_listens(config, host, builder->diag);
        inherit(&host->tls, host == main ? &defaults : &main->tls);
    }
    main->tls.needs_own_context = true;
}

/* During a handshake, the connection's state is the config whose certificates it uses. */
#include "front/opening.h"

#include "base/chars.h"
#include "front/http1/http1.h"
#include "front/http2/session.h"
#include "front/io/tls.h"

#include <openssl/ssl.h>
#include <sys/param.h>

struct handshake {
    struct tls_choice choice;
    struct front_config *setup;
};

static void end_handshake(struct connection *connection) {
    struct handshake *handshake = connection->state;
    SSL *ssl = tls_ssl_of(&connection->socket);
    if (!handshake)
        return;
    if (ssl)
        SSL_set_app_data(ssl, NULL);
    handshake->setup->handshakes--;
    free(handshake);
    connection->state = NULL;
}

static void on_tls_failure(struct socket *socket, const char *cause) {
    connection_log(container_of(socket, struct connection, socket),
                   tls_is_ready(socket) ? "TLS failed" : "TLS handshake failed", cause);
}

static bool begin_handshake(struct connection *connection) {
    struct front_config *setup = connection->loop->setup;
    struct handshake *handshake = connection->state = malloc(sizeof *handshake);
    if (!handshake)
        return false;
    *handshake = (struct handshake){{&setup->tls, connection_host(connection)->key, NULL}, setup};
    setup->handshakes++;
    struct sparse pages;
    SSL *ssl = tls_accept(&handshake->choice, &pages);
    return ssl && tls_start(&connection->socket, ssl, pages, on_tls_failure);
}

static bool has_chosen_http2(const struct connection *connection) {
    const unsigned char *name;
    unsigned size;
    SSL_get0_alpn_selected(tls_ssl_of(&connection->socket), &name, &size);
    return size == 2 && memcmp(name, "h2", 2) == 0;
}

/* The first bytes have just been read, so nothing else is in the input. */
static void step_secure(struct connection *connection, struct input *input) {
    struct socket *socket = &connection->socket;
    if (!connection->state && input->size > 0 && is_letter(input->data[0])) {
        connection->is_secure = false;
        http1_refuse_connection(connection, bad_request("this port speaks TLS; use https://"));
        return;
    }
    if (!connection->state && input->size > 0) {
        connection->is_closing = !begin_handshake(connection);
        *input = connection->is_closing ? NO_INPUT : socket->transport->decode(socket, *input);
    }
    if (!tls_is_ready(socket))
        return;
    end_handshake(connection);
    connection_choose_host(connection);
    connection_set_idle(connection, true);
    if (has_chosen_http2(connection))
        http2_open(connection);
    else
        http1_open(connection);
}

static void step_plain(struct connection *connection, const struct input *input) {
    if (input->size == 0)
        return;
    bool may_be_http2 =
        !connection->socket.input_ended &&
        memcmp(input->data, NGHTTP2_CLIENT_MAGIC, MIN(input->size, NGHTTP2_CLIENT_MAGIC_LEN)) ==
            0 &&
        config_choose_host(connection->loop->config, connection_host(connection)->key, NULL, 0)
            ->protocols.has_h2c;
    if (!may_be_http2)
        http1_open(connection);
    else if (input->size >= NGHTTP2_CLIENT_MAGIC_LEN)
        http2_open(connection);
}

static void step(struct connection *connection, struct input *input) {
    if (connection->is_secure)
        step_secure(connection, input);
    else
        step_plain(connection, input);
    if (connection->protocol == &OPENING)
        connection->is_closing |= connection->socket.input_ended || connection->must_leave;
}

static bool sweep(struct connection *connection, int64_t now_ms) {
    return connection->is_closing |= connection_has_idled(connection, now_ms);
}

const struct protocol OPENING = {step, sweep, end_handshake, NULL};

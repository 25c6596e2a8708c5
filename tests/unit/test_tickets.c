/* The keys of session tickets change, and each decrypts for one period longer than it encrypts. */
#include "suite.h"
#include "tls/tickets.h"

#include <unistd.h>

SUITE(.name = "tickets");

static SSL_CTX *make_server(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    CHECK(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
          SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 0));
    X509_free(certificate);
    EVP_PKEY_free(key);
    tickets_use_in(context);
    return context;
}

/* Returns whether it has resumed the session. If that is NULL, it gets a new one. */
static bool visit(SSL_CTX *servers, SSL_CTX *clients, SSL_SESSION **session) {
    SSL *server = SSL_new(servers), *client = SSL_new(clients);
    BIO *near, *far;
    REQUIRE(BIO_new_bio_pair(&near, 0, &far, 0));
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    SSL_set_session(client, *session);
    for (int flight = 0; flight < 3; flight++) {
        SSL_connect(client);
        SSL_accept(server);
    }
    CHECK(SSL_is_init_finished(client) && SSL_shutdown(client) >= 0);
    bool has_resumed = SSL_session_reused(client);
    *session = *session ? *session : SSL_get1_session(client);
    SSL_free(client);
    SSL_free(server);
    return has_resumed;
}

TEST(a_ticket_outlasts_one_change_of_key_and_not_two) {
    SSL_CTX *servers = make_server(), *clients = SSL_CTX_new(TLS_client_method());
    SSL_SESSION *session = NULL;
    int file = tickets_create();
    SSL_CTX_set_max_proto_version(clients, TLS1_2_VERSION); /* whose tickets may be used again */
    tickets_renew(file, 0);
    CHECK(!visit(servers, clients, &session));
    tickets_renew(file, TICKET_KEY_MS);
    CHECK(visit(servers, clients, &session));
    tickets_renew(file, INT64_C(2) * TICKET_KEY_MS);
    CHECK(!visit(servers, clients, &session));
    close(file);
    SSL_SESSION_free(session);
    SSL_CTX_free(clients);
    SSL_CTX_free(servers);
}

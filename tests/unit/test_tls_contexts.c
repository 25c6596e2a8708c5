/* Keys reach the front through a memfd, and a connection outlives the contexts that began it. */
#include "reading.h"
#include "scratch.h"
#include "suite.h"
#include "tls/contexts.h"

#include <openssl/err.h>
#include <unistd.h>

SUITE(.name = "tls_contexts", .after_each = reading_end);

static void write_key_and_certificate(const char *name) {
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *certificate = X509_new();
    BIO *file = BIO_new_file(scratch_path(name), "w");
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    CHECK(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
          PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL) &&
          BIO_puts(file, repeated("A comment, so that the file takes several reads.\n", 500)) &&
          PEM_write_bio_X509(file, certificate));
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void make_contexts(struct tls_contexts *contexts) {
    struct credentials read = {0}, received = {0};
    struct diagnostics diag = {0};
    write_key_and_certificate("both.pem");
    ACCEPT("Listen 8443 https\nSSLCertificateFile both.pem");
    REQUIRE(credentials_read(&read, &config, &diag));
    int fd = credentials_share(&read);
    CHECK_INT(credentials_receive(&received, fd), 0);
    REQUIRE(tls_contexts_make(contexts, &config, &received, &diag));
    close(fd);
    credentials_free(&read);
    credentials_free(&received);
}

/* Returns the client, after as much of a handshake as the two can make. */
static SSL *connect_to(SSL *server, int version) {
    SSL_CTX *clients = SSL_CTX_new(TLS_client_method());
    SSL *client = SSL_new(clients);
    BIO *near, *far;
    SSL_CTX_free(clients);
    REQUIRE(server && BIO_new_bio_pair(&near, 0, &far, 0));
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    SSL_set_max_proto_version(client, version);
    for (int flight = 0; flight < 3; flight++) {
        SSL_connect(client);
        SSL_do_handshake(server);
    }
    return client;
}

TEST(a_connection_outlives_its_contexts_and_their_config) {
    for (int version = TLS1_2_VERSION; version <= TLS1_3_VERSION; version++) {
        struct tls_contexts contexts;
        make_contexts(&contexts);
        struct tls_choice choice = {.contexts = &contexts};
        SSL *server = tls_accept(&choice, &(struct sparse){0}),
            *client = connect_to(server, version);
        CHECK(SSL_is_init_finished(server) && choice.host == config.hosts);
        SSL_set_app_data(server, NULL);
        tls_contexts_free(&contexts);
        reading_end();

        char byte = 0;
        if (version == TLS1_3_VERSION)
            CHECK(SSL_key_update(client, SSL_KEY_UPDATE_REQUESTED));
        CHECK(SSL_write(client, "a", 1) == 1 && SSL_read(server, &byte, 1) == 1 && byte == 'a');
        if (version == TLS1_2_VERSION)
            CHECK(SSL_renegotiate(client) && SSL_do_handshake(client) < 0 &&
                  SSL_read(server, &byte, 1) < 0);
        SSL_free(client);
        SSL_free(server);
    }
}

TEST(a_handshake_that_has_lost_its_choice_fails) {
    struct tls_contexts contexts;
    make_contexts(&contexts);
    SSL *server = tls_accept(&(struct tls_choice){.contexts = &contexts}, &(struct sparse){0});
    SSL_set_app_data(server, NULL);
    SSL_free(connect_to(server, TLS1_3_VERSION));
    CHECK(!SSL_is_init_finished(server));
    ERR_clear_error();
    SSL_free(server);
    tls_contexts_free(&contexts);
}

/* The keys that encrypt session tickets. The fronts of a server share them through a file in
 * memory, so a session resumes after a front has been replaced. No generation gets that file. */
#pragma once

#include <openssl/ssl.h>
#include <stdint.h>

enum {
    TICKET_KEY_MS = 3600000 /* a key encrypts for this long, and decrypts for twice as long */
};

/* Creates the shared memfd. Returns -1 with errno set on failure. */
int tickets_create(void);

/* Rotates the keys when due. The main thread calls it before any handshake, then periodically. */
void tickets_renew(int file, int64_t now_ms);

void tickets_use_in(SSL_CTX *context);

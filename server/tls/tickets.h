/* The keys that seal session tickets. All generations of a server share them through a file in
 * memory, so a session resumes after a reload or a crash. */
#pragma once

#include <openssl/ssl.h>
#include <stdint.h>

enum {
    TICKET_KEY_MS = 3600000 /* a key seals for this long, and opens for as long again */
};

/* The file, or -1 with errno set. */
int tickets_create(void);

/* The main thread, before the first handshake and then now and again. */
void tickets_renew(int file, int64_t now_ms);

void tickets_use_in(SSL_CTX *context);

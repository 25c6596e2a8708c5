/* The first protocol of each connection. It does the TLS handshake, if any, and then chooses HTTP/1
 * or HTTP/2. */
#pragma once

#include "front/connection/connection.h"

extern const struct protocol OPENING;

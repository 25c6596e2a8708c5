/* A range of IPv4 or of IPv6 addresses. */
#pragma once

#include "base/address.h"

#include <stdbool.h>

struct subnet {
    unsigned char size, bits; /* the address's size, 4 or 16 bytes, and the prefix length */
    unsigned char bytes[16];
};

/* Parses an address, a partial IPv4 address like "10.1", ADDRESS/BITS or ADDRESS/MASK. Returns NULL
 * or an error message. */
const char *subnet_read(struct subnet *subnet, const char *text);

/* These three treat an IPv4-mapped address as IPv4. */
bool subnet_holds(const struct subnet *subnet, const union address *address);
bool address_is_loopback(const union address *address);
bool address_has_same_ip(const union address *a, const union address *b);

/* Whether it is ::1, or a range of loopback addresses that holds 127.0.0.1. */
bool subnet_is_localhost(const struct subnet *subnet);

/* A range of IPv4 or of IPv6 addresses. */
#pragma once

#include "base/address.h"

#include <stdbool.h>

struct subnet {
    unsigned char size, bits; /* 4 or 16 bytes, of which so many bits count */
    unsigned char bytes[16];
};

/* Reads an address, the first numbers of an IPv4 one, ADDRESS/BITS or ADDRESS/MASK. Returns what is
 * wrong with the text, or NULL. */
const char *subnet_read(struct subnet *subnet, const char *text);

/* An IPv4 client of a dual-stack listener counts as IPv4, here and below. */
bool subnet_holds(const struct subnet *subnet, const union address *address);
bool address_is_loopback(const union address *address);
bool address_has_same_host(const union address *a, const union address *b);

/* Whether it is ::1, or a range of loopback addresses that holds 127.0.0.1. */
bool subnet_is_localhost(const struct subnet *subnet);

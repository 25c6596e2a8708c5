/* The libcurl setup that the bundled modules share: URLs, TLS, timeouts and error messages. */
#pragma once

#include <eagerd_hooks.h>

#include <curl/curl.h>
#include <stdbool.h>

#define CA_OPTION                                                                                  \
    { "ca", 0, "The absolute path of a PEM file to trust in place of the system's certificates" }

/* NULL unless the scheme is `scheme`, with or without an "s". Free with curl_url_cleanup. */
CURLU *url_parse(const char *text, const char *scheme);
bool url_is_loopback(CURLU *url);

/* Checks the option `ca`. Returns NULL or an error message. */
const char *transfer_check(const eg_options *options);

/* The URL must outlast the handle. NULL if it cannot be set up, and the answer then says why. */
CURL *transfer_open(char *answer, int timeout_ms, const eg_options *options, CURLU *url);

/* Puts the cause in the answer, with no part of the URL. */
void transfer_explain(char *answer, int timeout_ms, CURL *curl, CURLcode result);

/* The wait that the last reply's Retry-After asks for, in either of its forms; or 0. */
long long transfer_retry_after_ms(CURL *curl);

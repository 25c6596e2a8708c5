/* Sets up libcurl, relying on its defaults: it verifies the certificate and the host's name,
 * follows no redirect and reads no .netrc. Each caller runs in its own process, so libcurl may use
 * signals, and curl_easy_init may do the global setup. */
#include "transfer.h"
#include "answer.h"

#include <arpa/inet.h>
#include <limits.h>
#include <string.h>

CURLU *url_parse(const char *text, const char *scheme) {
    size_t size = strlen(scheme);
    if (eg_strncasecmp(text, scheme, size) != 0 ||
        (strncmp(text + size, "://", 3) != 0 && eg_strncasecmp(text + size, "s://", 4) != 0))
        return NULL;
    CURLU *url = curl_url();
    if (url && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
        return url;
    curl_url_cleanup(url);
    return NULL;
}

/* libcurl asks no resolver about "localhost", so that name cannot lead elsewhere. */
bool url_is_loopback(CURLU *url) {
    char *host;
    if (curl_url_get(url, CURLUPART_HOST, &host, 0) != CURLUE_OK)
        return false;
    unsigned char ipv4[4];
    bool is_loopback = eg_strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                       (inet_pton(AF_INET, host, ipv4) == 1 && ipv4[0] == 127);
    curl_free(host);
    return is_loopback;
}

const char *transfer_check(const eg_options *options) {
    const char *ca = eg_option_value(options, "ca");
    if (ca && *ca && *ca != '/')
        return "ca must be an absolute path";
    return NULL;
}

static CURLcode trust_only(CURL *curl, const char *ca) {
    /* A TLS library that refuses this has no folder of certificates to forget. */
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    return curl_easy_setopt(curl, CURLOPT_CAINFO, ca);
}

CURL *transfer_open(char *answer, int timeout_ms, const eg_options *options, CURLU *url) {
    const char *ca = eg_option_value(options, "ca");
    CURL *curl = curl_easy_init();
    if (!curl || curl_easy_setopt(curl, CURLOPT_CURLU, url) ||
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms) ||
        /* A proxy's loopback is not this machine's. */
        (url_is_loopback(url) && curl_easy_setopt(curl, CURLOPT_PROXY, "")) ||
        (ca && trust_only(curl, ca))) {
        answer_add(answer, "libcurl cannot be set up");
        curl_easy_cleanup(curl);
        return NULL;
    }
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Without this, libcurl waits for a hung DNS lookup, whatever the timeout. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    return curl;
}

/* Avoids CURLOPT_ERRORBUFFER, whose texts name the host and the port. */
void transfer_explain(char *answer, int timeout_ms, CURL *curl, CURLcode result) {
    long error = 0, proxy_status = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &error);
    curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    if (proxy_status >= 300)
        answer_add(answer, "the proxy has refused with HTTP %ld", proxy_status);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        answer_add(answer, "no answer within %d ms", timeout_ms);
    else if (result == CURLE_COULDNT_CONNECT && error)
        answer_add(answer, "cannot connect: %s", strerror((int)error));
    else if (result == CURLE_PEER_FAILED_VERIFICATION)
        answer_add(answer, "the certificate is not trusted, has expired or is for another host; "
                           "for a private authority, set ca");
    else if (result == CURLE_SSL_CONNECT_ERROR || result == CURLE_UNSUPPORTED_PROTOCOL ||
             result == CURLE_GOT_NOTHING)
        answer_add(answer, "%s; check the scheme and the port", curl_easy_strerror(result));
    else if (result == CURLE_SSL_CACERT_BADFILE)
        answer_add(answer, "the certificates to trust cannot be read; check ca, and that User "
                           "may read it");
    else if (result == CURLE_SSL_CERTPROBLEM)
        answer_add(answer,
                   "cert or its key cannot be used; check them, and that User may read them");
    else
        answer_add(answer, "%s", curl_easy_strerror(result));
}

long long transfer_retry_after_ms(CURL *curl) {
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    return seconds <= 0 ? 0 : (seconds < INT_MAX ? seconds : INT_MAX) * 1000LL;
}

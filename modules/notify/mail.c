/* Mail by SMTP. Unless the server is on this machine, TLS is required and never merely tried. */
#include "../common/answer.h"
#include "../common/login.h"
#include "../common/transfer.h"
#include "lists.h"
#include "mail_format.h"
#include "smtp_trace.h"
#include "types.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

const eg_option mail_options[] = {
    {"server", EG_REQUIRED, "smtp://HOST[:PORT], or smtps://HOST[:PORT] for TLS from the start"},
    {"from", EG_REQUIRED, "The sender's address"},
    {"to", EG_REQUIRED, "The recipients' addresses, with commas between them"},
    USER_OPTION,
    PASSWORD_OPTION,
    {"starttls", 0, "on or off; the default is on, but off for a server at loopback"},
    {"clear-password", 0, "on lets the password go to another machine without TLS"},
    CA_OPTION,
    {0},
};

/* ---- Options ---- */

static bool is_set_to(const eg_options *options, const char *name, const char *word) {
    const char *value = eg_option_value(options, name);
    return value && eg_strcasecmp(value, word) == 0;
}

static bool is_switch(const eg_options *options, const char *name) {
    return !eg_option_value(options, name) || is_set_to(options, name, "") ||
           is_set_to(options, name, "on") || is_set_to(options, name, "off");
}

static bool needs_tls(const eg_options *options, CURLU *server) {
    return eg_strncasecmp(eg_option_value(options, "server"), "smtps:", 6) == 0 ||
           is_set_to(options, "starttls", "on") ||
           (!is_set_to(options, "starttls", "off") && !url_is_loopback(server));
}

static bool url_has(CURLU *url, CURLUPart part) {
    char *text = NULL;
    bool has = curl_url_get(url, part, &text, 0) == CURLUE_OK;
    curl_free(text);
    return has;
}

static const char *check_server(const eg_options *options) {
    const char *text = eg_option_value(options, "server"), *problem = NULL;
    CURLU *server = url_parse(text, "smtp");
    if (!server)
        return *text ? "server must be a URL whose scheme is smtp or smtps" : NULL;
    if (url_has(server, CURLUPART_USER) || url_has(server, CURLUPART_PASSWORD))
        problem = "server must hold no login; use the options user and password";
    else if (eg_option_value(options, "password") && !needs_tls(options, server) &&
             !url_is_loopback(server) && !is_set_to(options, "clear-password", "on") &&
             !is_set_to(options, "clear-password", ""))
        problem = "with starttls=off the password would cross the network in the clear; "
                  "to allow that, add clear-password=on";
    curl_url_cleanup(server);
    return problem;
}

const char *mail_check(const eg_options *options) {
    const char *from = eg_option_value(options, "from");
    if (*from && (strlen(from) >= LIST_ITEM_BYTES || !is_mail_address(from)))
        return "from must be one plain address, like eagerd@example.com";
    if (!list_is_valid(eg_option_value(options, "to"), is_mail_address))
        return "to must be up to 20 plain addresses like ops@example.com, with commas between them";
    if (!is_switch(options, "starttls") || !is_switch(options, "clear-password"))
        return "starttls and clear-password must be on or off";
    const char *problem = login_check(options);
    if (!problem)
        problem = check_server(options);
    return problem ? problem : transfer_check(options);
}

/* ---- Sending ---- */

/* NULL if out of memory. */
static struct curl_slist *list_recipients(const char *to) {
    struct curl_slist *all = NULL;
    for (struct list_walk walk = {.rest = to}; list_next(&walk);) {
        struct curl_slist *longer = curl_slist_append(all, walk.item);
        if (!longer) {
            curl_slist_free_all(all);
            return NULL;
        }
        all = longer;
    }
    return all;
}

static CURLcode perform(CURL *curl, const eg_options *options, bool tls, char *mail) {
    struct curl_slist *recipients = list_recipients(eg_option_value(options, "to"));
    FILE *source = fmemopen(mail, strlen(mail), "r");
    bool failed =
        !recipients || !source ||
        curl_easy_setopt(curl, CURLOPT_USE_SSL, (long)(tls ? CURLUSESSL_ALL : CURLUSESSL_NONE)) ||
        curl_easy_setopt(curl, CURLOPT_PROXY, "") ||
        curl_easy_setopt(curl, CURLOPT_USERNAME, eg_option_value(options, "user")) ||
        curl_easy_setopt(curl, CURLOPT_PASSWORD, eg_option_value(options, "password")) ||
        curl_easy_setopt(curl, CURLOPT_MAIL_FROM, eg_option_value(options, "from")) ||
        curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients) ||
        /* One closed mailbox must not keep the alarm from the others. */
        curl_easy_setopt(curl, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L) ||
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L) ||
        curl_easy_setopt(curl, CURLOPT_READDATA, source);
    CURLcode result = failed ? CURLE_FAILED_INIT : curl_easy_perform(curl);
    if (source)
        fclose(source);
    curl_slist_free_all(recipients);
    return result;
}

/* libcurl waits for the reply to QUIT whatever the timeout. eagerd would take that for a failure,
 * and send the mail again. */
static void hang_up(CURL *curl) {
    curl_socket_t fd = CURL_SOCKET_BAD;
    if (curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &fd) == CURLE_OK && fd != CURL_SOCKET_BAD)
        shutdown(fd, SHUT_RD);
    curl_easy_cleanup(curl);
}

static int deliver(eg_message *message, const eg_options *options, CURLU *server, char *mail) {
    CURL *curl = transfer_open(message->answer, message->timeout_ms, options, server);
    if (!curl)
        return EG_EIO;
    struct smtp_trace trace;
    smtp_trace_start(&trace, curl);
    CURLcode result = perform(curl, options, needs_tls(options, server), mail);
    smtp_trace_explain(&trace, curl, result, message);
    hang_up(curl);
    if (!result && *trace.refusal)
        eg_log(NULL, EG_LOG_WARN,
               "a mail has not reached every recipient; to see whom the server "
               "refuses, run eagerctl alarm-test");
    return !result ? 0 : trace.is_content_refused ? eg_message_refused(message) : EG_EIO;
}

int mail_send(eg_message *message, const eg_options *options) {
    CURLU *server = url_parse(eg_option_value(options, "server"), "smtp");
    char *mail =
        mail_format(message, eg_option_value(options, "from"), eg_option_value(options, "to"));
    int error = server && mail ? deliver(message, options, server, mail)
                               : answer_out_of_memory(message->answer);
    free(mail);
    curl_url_cleanup(server);
    return error;
}

/* Mail by SMTP. Unless the server is on this machine, TLS is required and never merely tried. */
#include "../common/answer.h"
#include "../common/login.h"
#include "../common/text.h"
#include "../common/transfer.h"
#include "digest.h"
#include "lists.h"
#include "types.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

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

/* ---- The mail (RFC 5322) ----
 *
 * Text from an alarm is in base64 unless it is plainly harmless, so it cannot begin a header or end
 * the mail, and any relay can carry it. */

enum {
    MAX_PLAIN_SUBJECT_BYTES = 78 - (sizeof "Subject: " - 1), /* RFC 5322, 2.1.1 */
    WORD_BYTES = 39, /* in base64, with its frame and "Subject: ", within 76 (RFC 2047, 2) */
    LINE_BYTES = 57, /* 76 in base64 (RFC 2045, 6.8) */
};

/* Whether it is a plain name@domain in ASCII, which needs no quoting in a header or a command. */
static bool is_mail_address(const char *text) {
    size_t name = strspn(text, LETTERS_AND_DIGITS ".!#$%&'*+-/=?^_`{|}~");
    if (name == 0 || text[name] != '@')
        return false;
    const char *domain = text + name + 1;
    return *domain && !domain[strspn(domain, LETTERS_AND_DIGITS ".-")];
}

/* At most LINE_BYTES. */
static void put_base64(FILE *out, const char *data, size_t size) {
    unsigned char encoded[LINE_BYTES / 3 * 4 + 1];
    EVP_EncodeBlock(encoded, (const unsigned char *)data, (int)size);
    fputs((const char *)encoded, out);
}

static bool is_plain(const char *subject) {
    size_t size = 0;
    while (subject[size] >= ' ' && subject[size] <= '~')
        size++;
    return !subject[size] && size <= MAX_PLAIN_SUBJECT_BYTES && !strstr(subject, "=?");
}

static void put_subject(FILE *out, const char *subject) {
    if (is_plain(subject)) {
        fprintf(out, "Subject: %s\r\n", subject);
        return;
    }
    fputs("Subject:", out);
    /* No character may span two words (RFC 2047, 5). */
    for (size_t size; (size = utf8_prefix(subject, WORD_BYTES)); subject += size) {
        fputs(" =?UTF-8?B?", out);
        put_base64(out, subject, size);
        fputs("?=\r\n", out);
    }
}

static void put_head(FILE *out, const eg_message *message, const char *from, const char *to) {
    time_t now = time(NULL);
    struct tm local = {0};
    char date[64] = "";
    localtime_r(&now, &local);
    strftime(date, sizeof date, "%a, %d %b %Y %T %z", &local);
    fprintf(out, "Date: %s\r\nFrom: eagerd <%s>\r\nTo:", date, from);
    for (struct list_walk walk = {.rest = to}; list_next(&walk);)
        fprintf(out, " %s%s\r\n", walk.item, walk.rest ? "," : "");
    /* A retry has the same id, so that a mailbox can detect a duplicate. */
    fprintf(out, "Message-ID: <%s%s>\r\n", message->id, strchr(from, '@'));
    fputs("Auto-Submitted: auto-generated\r\n" /* no out-of-office replies (RFC 3834) */
          "MIME-Version: 1.0\r\n"
          "Content-Type: text/plain; charset=UTF-8\r\n"
          "Content-Transfer-Encoding: base64\r\n",
          out);
}

/* Text has CRLF under its encoding too (RFC 2045, 6.8). */
static void put_body(FILE *out, const char *text) {
    char line[LINE_BYTES];
    size_t size = 0;
    for (bool has_cr = false; *text;) {
        has_cr = *text == '\n' && !has_cr;
        line[size++] = (char)(has_cr ? '\r' : *text++);
        if (size == sizeof line || !*text) {
            put_base64(out, line, size);
            fputs("\r\n", out);
            size = 0;
        }
    }
}

/* Returns ASCII lines with CRLF, for the caller to free. `to` is a list. NULL if out of memory. */
static char *mail_format(const eg_message *message, const char *from, const char *to) {
    static const struct escape one_line[] = {{"\r", " "}, {"\n", " "}, {0}};
    static const struct escape no_cr[] = {{"\r", ""}, {0}};
    char *subject = digest_headline(message, one_line);
    char *text = digest_text(message, &(struct digest_format){.escapes = no_cr});
    struct memstream mail;
    bool is_open = subject && text && memstream_open(&mail);
    if (is_open) {
        put_head(mail.out, message, from, to);
        put_subject(mail.out, subject);
        fputs("\r\n", mail.out);
        put_body(mail.out, text);
    }
    free(subject);
    free(text);
    return is_open ? memstream_close(&mail) : NULL;
}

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

/* ---- What the server answers ---- */

/* Read from libcurl's debug trace, which is the only way to learn which recipient a reply is about.
 */
struct smtp_trace {
    char command[LIST_ITEM_BYTES + 16]; /* the command being answered, if it names an address */
    bool is_past_login;                 /* so no later reply can echo the password */
    bool has_quit;
    bool has_sent_data;            /* so later replies are about the mail's content */
    bool is_content_refused;       /* permanently: with a 5xx, not a 4xx */
    char reply[EG_ANSWER_BYTES];   /* the last one */
    char refusal[EG_ANSWER_BYTES]; /* the last 4xx or 5xx */
};

/* Copies one line, as ASCII, since a reply names no character set. */
static void copy_line(char *out, size_t room, const char *data, size_t size) {
    size_t i = 0;
    for (; i < size && i + 1 < room && data[i] != '\r' && data[i] != '\n'; i++)
        out[i] = (char)(data[i] >= ' ' && data[i] <= '~' ? data[i] : '?');
    out[i] = '\0';
}

static void on_command(struct smtp_trace *trace, const char *data, size_t size) {
    char *command = trace->command;
    copy_line(command, sizeof trace->command, data, size);
    trace->has_quit = strcmp(command, "QUIT") == 0;
    if (strncmp(command, "MAIL FROM:", 10) == 0) {
        trace->is_past_login = true;
        *trace->refusal = '\0'; /* forgets a refused EHLO, after which HELO worked */
    } else if (strncmp(command, "RCPT TO:", 8) != 0) {
        *command = '\0';
    }
}

static void on_reply(struct smtp_trace *trace, const char *data, size_t size) {
    char *reply = trace->reply;
    copy_line(reply, trace->is_past_login ? sizeof trace->reply : sizeof "535", data, size);
    trace->is_content_refused = trace->has_sent_data && *reply == '5';
    trace->has_sent_data |= strncmp(reply, "354", 3) == 0;
    if (*reply == '4' || *reply == '5')
        snprintf(trace->refusal, sizeof trace->refusal, "%.100s%s%.150s", trace->command,
                 *trace->command ? ": " : "", reply);
}

static int on_trace(CURL *curl, curl_infotype type, char *data, size_t size, void *context) {
    struct smtp_trace *trace = context;
    (void)curl;
    if (type == CURLINFO_HEADER_OUT)
        on_command(trace, data, size);
    else if (type == CURLINFO_HEADER_IN && !trace->has_quit)
        on_reply(trace, data, size);
    return 0;
}

/* After a refusal libcurl says QUIT within the transfer, and waits for the reply whatever the
 * timeout. This progress callback, which runs each second, aborts that wait. */
static int should_abort(void *context, curl_off_t to_read, curl_off_t read, curl_off_t to_send,
                        curl_off_t sent) {
    (void)to_read, (void)read, (void)to_send, (void)sent;
    return ((const struct smtp_trace *)context)->has_quit;
}

/* Each option is turned on only once its callback is set. Otherwise libcurl would write to standard
 * error, and the trace includes the password. `trace` must outlive the handle. */
static void smtp_trace_start(struct smtp_trace *trace, CURL *curl) {
    if (!curl_easy_setopt(curl, CURLOPT_DEBUGFUNCTION, on_trace) &&
        !curl_easy_setopt(curl, CURLOPT_DEBUGDATA, trace))
        curl_easy_setopt(curl, CURLOPT_VERBOSE, 1L);
    if (!curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_abort) &&
        !curl_easy_setopt(curl, CURLOPT_XFERINFODATA, trace))
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

/* Puts the transfer's outcome in the message's answer. */
static void smtp_trace_explain(const struct smtp_trace *trace, CURL *curl, CURLcode result,
                               eg_message *message) {
    if (result == CURLE_OK)
        answer_add(message->answer, "%s%s%s", trace->reply,
                   *trace->refusal ? "; but not to every recipient: " : "", trace->refusal);
    else if (result == CURLE_USE_SSL_FAILED)
        answer_add(message->answer, "the server does not do STARTTLS; see the option starttls");
    else if (result == CURLE_LOGIN_DENIED)
        answer_add(message->answer, "the login has failed: %s",
                   *trace->refusal ? trace->refusal : "no method in common");
    else if (*trace->refusal && result != CURLE_OPERATION_TIMEDOUT)
        answer_add(message->answer, "refused: %s", trace->refusal);
    else
        transfer_explain(message->answer, message->timeout_ms, curl, result);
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
    struct smtp_trace trace = {0};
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

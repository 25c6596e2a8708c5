/* Reads libcurl's debug trace, which is the only way to learn which recipient a reply is about. */
#include "smtp_trace.h"
#include "../common/answer.h"
#include "../common/transfer.h"

#include <string.h>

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
 * error, and the trace includes the password. */
void smtp_trace_start(struct smtp_trace *trace, CURL *curl) {
    *trace = (struct smtp_trace){0};
    if (!curl_easy_setopt(curl, CURLOPT_DEBUGFUNCTION, on_trace) &&
        !curl_easy_setopt(curl, CURLOPT_DEBUGDATA, trace))
        curl_easy_setopt(curl, CURLOPT_VERBOSE, 1L);
    if (!curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_abort) &&
        !curl_easy_setopt(curl, CURLOPT_XFERINFODATA, trace))
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

void smtp_trace_explain(const struct smtp_trace *trace, CURL *curl, CURLcode result,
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

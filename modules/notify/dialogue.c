/* Only libcurl's trace tells which recipient a reply is about, so this listens in on that. */
#include "dialogue.h"
#include "../common/answer.h"
#include "../common/transfer.h"

#include <string.h>

/* Up to the line's end, and in ASCII, since a reply names no character set. */
static void copy_line(char *out, size_t room, const char *data, size_t size) {
    size_t i = 0;
    for (; i < size && i + 1 < room && data[i] != '\r' && data[i] != '\n'; i++)
        out[i] = (char)(data[i] >= ' ' && data[i] <= '~' ? data[i] : '?');
    out[i] = '\0';
}

static void hear_command(struct dialogue *dialogue, const char *data, size_t size) {
    char *party = dialogue->party;
    copy_line(party, sizeof dialogue->party, data, size);
    dialogue->has_quit = strcmp(party, "QUIT") == 0;
    if (strncmp(party, "MAIL FROM:", 10) == 0) {
        dialogue->has_begun = true;
        *dialogue->refusal = '\0'; /* as of an EHLO, after which HELO has done */
    } else if (strncmp(party, "RCPT TO:", 8) != 0) {
        *party = '\0';
    }
}

static void hear_reply(struct dialogue *dialogue, const char *data, size_t size) {
    char *reply = dialogue->reply;
    copy_line(reply, dialogue->has_begun ? sizeof dialogue->reply : sizeof "535", data, size);
    dialogue->is_letter_refused = dialogue->has_sent_letter && *reply == '5';
    dialogue->has_sent_letter |= strncmp(reply, "354", 3) == 0;
    if (*reply == '4' || *reply == '5')
        snprintf(dialogue->refusal, sizeof dialogue->refusal, "%.100s%s%.150s", dialogue->party,
                 *dialogue->party ? ": " : "", reply);
}

static int hear(CURL *curl, curl_infotype type, char *data, size_t size, void *context) {
    struct dialogue *dialogue = context;
    (void)curl;
    if (type == CURLINFO_HEADER_OUT)
        hear_command(dialogue, data, size);
    else if (type == CURLINFO_HEADER_IN && !dialogue->has_quit)
        hear_reply(dialogue, data, size);
    return 0;
}

/* After a refusal libcurl says QUIT within the transfer, and waits for the reply whatever the
 * timeout. It calls this each second meanwhile. */
static int should_leave(void *context, curl_off_t to_read, curl_off_t read, curl_off_t to_send,
                        curl_off_t sent) {
    (void)to_read, (void)read, (void)to_send, (void)sent;
    return ((const struct dialogue *)context)->has_quit;
}

/* Without its function, each of these would write to standard error: the trace, with the password.
 */
void dialogue_listen(struct dialogue *dialogue, CURL *curl) {
    *dialogue = (struct dialogue){0};
    if (!curl_easy_setopt(curl, CURLOPT_DEBUGFUNCTION, hear) &&
        !curl_easy_setopt(curl, CURLOPT_DEBUGDATA, dialogue))
        curl_easy_setopt(curl, CURLOPT_VERBOSE, 1L);
    if (!curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_leave) &&
        !curl_easy_setopt(curl, CURLOPT_XFERINFODATA, dialogue))
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

void dialogue_tell(const struct dialogue *heard, CURL *curl, CURLcode result, eg_message *message) {
    if (result == CURLE_OK)
        answer_add(message->answer, "%s%s%s", heard->reply,
                   *heard->refusal ? "; but not to every recipient: " : "", heard->refusal);
    else if (result == CURLE_USE_SSL_FAILED)
        answer_add(message->answer, "the server does not do STARTTLS; see the option starttls");
    else if (result == CURLE_LOGIN_DENIED)
        answer_add(message->answer, "the login has failed: %s",
                   *heard->refusal ? heard->refusal : "no method in common");
    else if (*heard->refusal && result != CURLE_OPERATION_TIMEDOUT)
        answer_add(message->answer, "refused: %s", heard->refusal);
    else
        transfer_explain(message->answer, message->timeout_ms, curl, result);
}

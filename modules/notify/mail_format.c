/* Writes the mail's headers and body. Text from an alarm is in base64 unless it is plainly
 * harmless, so it cannot begin a header or end the mail, and any relay can carry it. */
#include "mail_format.h"
#include "../common/text.h"
#include "digest.h"
#include "lists.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <time.h>

enum {
    MAX_PLAIN_SUBJECT_BYTES = 78 - (sizeof "Subject: " - 1), /* RFC 5322, 2.1.1 */
    WORD_BYTES = 39, /* in base64, with its frame and "Subject: ", within 76 (RFC 2047, 2) */
    LINE_BYTES = 57, /* 76 in base64 (RFC 2045, 6.8) */
};

bool is_mail_address(const char *text) {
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

char *mail_format(const eg_message *message, const char *from, const char *to) {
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

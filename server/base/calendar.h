/* Dates in English, whatever locale a module has set. */
#pragma once

#include <locale.h>
#include <time.h>

__attribute__((format(strftime, 3, 0))) static inline size_t
calendar_format(char *out, size_t size, const char *format, const struct tm *parts) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* built in, so it cannot fail */
    size_t written = strftime_l(out, size, format, parts, plain);
    freelocale(plain);
    return written;
}

enum {
    HTTP_DATE_BYTES = sizeof "Thu, 01 Jan 1970 00:00:00 GMT" - 1
};

/* The current time as an HTTP date. Valid until this thread calls it again. */
static inline const char *calendar_http_date(void) {
    static _Thread_local struct {
        time_t second;
        char text[HTTP_DATE_BYTES + 1];
    } cached;
    time_t now = time(NULL);
    if (now != cached.second) {
        struct tm parts;
        cached.second = now;
        calendar_format(cached.text, sizeof cached.text, "%a, %d %b %Y %H:%M:%S GMT",
                        gmtime_r(&now, &parts));
    }
    return cached.text;
}

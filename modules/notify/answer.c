/* An answer quotes the other side, which may say anything at any length. */
#include "answer.h"
#include "text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void answer_add(eg_message *message, const char *format, ...) {
    char text[EG_ANSWER_BYTES + 1]; /* a byte more, which shows whether a character is cut */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t used = strlen(message->answer), size = utf8_prefix(text, EG_ANSWER_BYTES - 1 - used);
    for (size_t i = 0; i < size; i++)
        message->answer[used + i] = (char)(iscntrl((unsigned char)text[i]) ? ' ' : text[i]);
    message->answer[used + size] = '\0';
}

int answer_out_of_memory(eg_message *message) {
    answer_add(message, "out of memory");
    return EG_ENOMEM;
}

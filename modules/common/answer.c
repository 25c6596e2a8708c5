/* Cuts and cleans the text, since an answer quotes a remote server, which may send anything. */
#include "answer.h"
#include "text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void answer_add(char *answer, const char *format, ...) {
    char text[EG_ANSWER_BYTES + 1]; /* a byte more, which shows whether a character is cut */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t used = strlen(answer), size = utf8_prefix(text, EG_ANSWER_BYTES - 1 - used);
    for (size_t i = 0; i < size; i++)
        answer[used + i] = (char)(iscntrl((unsigned char)text[i]) ? ' ' : text[i]);
    answer[used + size] = '\0';
}

int answer_out_of_memory(char *answer) {
    answer_add(answer, "out of memory");
    return EG_ENOMEM;
}

/* What modules can ask about the server as a whole. The generation sets these variables. */
#pragma once

#include <stdbool.h>

/* What eg_status_report calls, or NULL. */
extern char *(*_Atomic status_report_source)(void);

extern _Atomic bool server_is_stopping;

/* The eg_ functions about the server as a whole. */
#include "servlet/api/server_state.h"

#include "eagerd_hooks.h"

char *(*_Atomic status_report_source)(void);
_Atomic bool server_is_stopping;

char *eg_status_report(void) {
    char *(*source)(void) = status_report_source;
    return source ? source() : NULL;
}

int eg_is_stopping(void) {
    return server_is_stopping;
}

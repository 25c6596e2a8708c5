/* eg_status_report and eg_is_stopping. */
#include "servlet/api/figures.h"

#include "eagerd_hooks.h"

char *(*_Atomic figures_source)(void);
_Atomic bool server_is_stopping;

char *eg_status_report(void) {
    char *(*source)(void) = figures_source;
    return source ? source() : NULL;
}

int eg_is_stopping(void) {
    return server_is_stopping;
}

/* Makes what the front needs of a config: TLS contexts, open logs, listeners and limits. Only the
 * main thread may call these. */
#pragma once

#include "front/state.h"

struct front_config *front_config_new(void);

/* Call it once `config` and `tls` are set. `logs` and `listeners` are indexed like the config's
 * access log files and Listen lines, and are borrowed. */
bool front_config_open(struct front_config *setup, const int *logs, const int *listeners,
                       size_t loop_count, struct diagnostics *diag);

/* Does nothing for NULL. */
void front_config_free(struct front_config *setup);

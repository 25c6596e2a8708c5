/* Keeps systemd up to date with what the server is doing. */
#pragma once

#include "supervisor/state.h"

void systemd_status_review(const struct supervisor *supervisor);

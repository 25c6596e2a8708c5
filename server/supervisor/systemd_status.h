/* Keeps systemd up to date with what the server is doing. */
#pragma once

#include "supervisor/state.h"

void readiness_review(const struct supervisor *supervisor);

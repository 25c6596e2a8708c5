/* The output of `eagerd -S`. */
#pragma once

#include "config/config.h"

void host_list_print(const struct config *config);

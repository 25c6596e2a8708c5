/* The collector of the type "json". */
#pragma once

#include <eagerd_hooks.h>

void json_log_collect(const eg_sample *sample, const eg_options *options);

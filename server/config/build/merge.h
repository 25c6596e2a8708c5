/* Turns the <Location> sections, as they are written, into each host's merged locations. */
#pragma once

#include "config/features/builder.h"

void merge_locations(struct builder *builder);

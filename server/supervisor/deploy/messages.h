/* Handles the messages that a generation sends. docs/internals/architecture.md lists them. */
#pragma once

#include "ipc/channel.h"

/* The callback of a child's channel. It ends with a review. */
void on_generation_message(struct channel *channel, json_t *message);

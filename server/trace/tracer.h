/* A short-lived process that takes stacks of a generation's threads. It is a process of its own
 * because tracing from the supervisor would confuse libuv about which of its children have ended.
 *
 * It reads {"pid", "threads": [{"tid", "registers"?}]} from its IPC socket, and answers with
 * {"threads": [{"frames": [...]} or {"problem"}]} in the same order. */
#pragma once

#include "ipc/json.h"
#include "ipc/registers.h"

_Noreturn void tracer_main(void);

/* For a thread that has faulted, whose registers are known. */
json_t *registers_to_json(const struct registers *registers);

/* The ids by which logs name requests and tasks. */
#pragma once

#include "http/heads.h"

/* Chooses the random prefix of this process's ids. Call it before the first is made. */
void request_ids_seed(void);

/* `number` is unique in this process. */
void request_id_make(char id[REQUEST_ID_BYTES], const struct headers *headers, uint64_t number);
/* For a job's task that no request has caused. */
void task_id_make(char id[REQUEST_ID_BYTES], uint64_t number);

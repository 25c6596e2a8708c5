/* Restricts the module's pages to loopback clients, unless a Require line says otherwise. */
#pragma once

#include <eagerd.h>

/* 0 if the request may go on; else an error for the handler to return, which gives 403. */
int guard_check(eg_request *req);

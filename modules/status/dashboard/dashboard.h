/* Serves the dashboard's page and the files that it loads. */
#pragma once

#include <eagerd.h>

/* From the module's start and stop. */
void dashboard_start(void);
void dashboard_stop(void);

/* For "GET /". */
int dashboard_page(eg_request *req);
/* For "GET /assets/{name}". */
int dashboard_asset(eg_request *req);

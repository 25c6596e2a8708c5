/* Serves the dashboard's page and the files that it loads. */
#pragma once

#include <eagerd.h>

/* The module's start and stop. */
int dashboard_start(eg_module *module);
void dashboard_stop(eg_module *module);

/* For "GET /". */
int dashboard_page(eg_request *req);
/* For "GET /assets/{name}". */
int dashboard_asset(eg_request *req);

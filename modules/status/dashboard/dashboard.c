#include "dashboard.h"

void dashboard_start(void) {
}

void dashboard_stop(void) {
}

int dashboard_page(eg_request *req) {
    return eg_error(req, 404, "there is no dashboard");
}

int dashboard_asset(eg_request *req) {
    return dashboard_page(req);
}

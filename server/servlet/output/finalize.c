/* Completes a request once the modules are done with it. */
#include "servlet/output/finalize.h"

#include "servlet/api/send_file.h"
#include "servlet/output/error_response.h"

void request_complete(struct eg_request *request) {
    if (request->interception) { /* so that a cleanup sees the response as the handler left it */
        request_run_cleanups(request, NULL);
        interceptors_complete(request);
    }
    if (!file_finalize(request))
        response_refuse(request, (struct refusal){.status = 500});
    request_run_cleanups(request, NULL);
    body_close(&request->body);
}

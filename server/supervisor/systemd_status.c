/* Maps the supervisor's state to systemd's. A crash leaves the service ready: connections wait for
 * the respawn, whereas a restart would lose them and the last good snapshot. */
#include "supervisor/systemd_status.h"

#include "os/systemd.h"
#include "supervisor/children/front_child.h"

static void tell_serving(const struct supervisor *supervisor) {
    const struct child *serving = supervisor->serving;
    char line[160];
    snprintf(line, sizeof line, "generation %u (pid %d) is serving%s", serving->number,
             serving->process.pid,
             supervisor->last_reload_failed ? "; the last reload has failed, see the error log"
                                            : "");
    systemd_tell(SERVICE_READY, line);
}

void systemd_status_review(const struct supervisor *supervisor) {
    if (supervisor->stopping)
        systemd_tell(SERVICE_STOPPING, "stopping");
    else if (supervisor->stop_requested)
        systemd_tell(SERVICE_STOPPING, "serving until GracefulShutdownDelay has passed");
    else if (!supervisor->current)
        systemd_tell(SERVICE_STARTING, "starting");
    else if (!list_empty(&supervisor->deploy_queue))
        systemd_tell(SERVICE_RELOADING, "reloading");
    else if (!supervisor->serving || !serving_front(supervisor))
        systemd_tell(SERVICE_READY, "respawning after a crash, see the error log");
    else
        tell_serving(supervisor);
}

/* Builds the modules' reports in rounds. A caller waits for a round that begins after its call, so
 * it never sees figures older than the call. */
#include "generation/report/for_modules.h"

#include "generation/report/report.h"
#include "servlet/api/server_state.h"

#include <stdlib.h>

enum {
    OVERVIEW_TIMEOUT_MS = 500 /* the supervisor may itself wait for draining generations */
};

/* Static, since a module's thread may ask for as long as the process lives. */
static struct {
    /* Main thread only. */
    struct generation *generation;
    uv_timer_t overview_timer;
    json_t *overview; /* the last that has come, or NULL */
    bool is_owed_overview;

    pthread_t main_thread; /* constant after module_reports_open */
    uv_async_t wake;
    pthread_mutex_t lock; /* guards the rest, which the main thread may read without it */
    pthread_cond_t made_one;
    bool is_open;
    uint64_t begun, made; /* rounds */
    bool is_wanted;       /* a further round; even the main thread needs the lock for this */
    char *text;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER, .made_one = PTHREAD_COND_INITIALIZER};

static char *await_report(void) {
    pthread_mutex_lock(&self.lock);
    uint64_t round = self.begun + 1;
    bool would_deadlock = self.is_open && pthread_equal(pthread_self(), self.main_thread);
    if (self.is_open && !would_deadlock) {
        self.is_wanted = true;
        uv_async_send(&self.wake);
        while (self.is_open && self.made < round)
            pthread_cond_wait(&self.made_one, &self.lock);
    }
    char *copy = self.text && !would_deadlock ? strdup(self.text) : NULL;
    pthread_mutex_unlock(&self.lock);
    return copy;
}

static void end_round(bool is_last) {
    json_t *report = report_for_module(self.generation, self.overview);
    char *text = json_dumps(report, JSON_COMPACT), *old = self.text;
    json_decref(report);
    uv_timer_stop(&self.overview_timer);
    pthread_mutex_lock(&self.lock);
    self.text = text;
    self.made = self.begun;
    self.is_open = !is_last;
    if (self.is_wanted && self.is_open)
        uv_async_send(&self.wake);
    pthread_cond_broadcast(&self.made_one);
    pthread_mutex_unlock(&self.lock);
    free(old);
}

static void on_overview_timeout(uv_timer_t *timer) {
    (void)timer;
    end_round(false);
}

/* False if there is no supervisor, or it has not answered the last request yet. */
static bool ask_overview(void) {
    if (!self.generation->ask_overview || self.is_owed_overview)
        return false;
    self.is_owed_overview = true;
    self.generation->ask_overview();
    return true;
}

static void on_wake(uv_async_t *handle) {
    (void)handle;
    pthread_mutex_lock(&self.lock);
    bool begins = self.is_open && self.is_wanted && self.made == self.begun;
    self.begun += begins;
    self.is_wanted &= !begins;
    pthread_mutex_unlock(&self.lock);
    if (begins && (ask_overview() || (self.is_owed_overview && !self.overview)))
        uv_timer_start(&self.overview_timer, on_overview_timeout, OVERVIEW_TIMEOUT_MS, 0);
    else if (begins)
        end_round(false);
}

void module_reports_take_overview(json_t *overview) {
    json_decref(self.overview);
    self.overview = json_incref(overview);
    self.is_owed_overview = false;
    if (self.is_open && self.made < self.begun)
        end_round(false);
}

void module_reports_open(struct generation *generation) {
    self.generation = generation;
    self.main_thread = pthread_self();
    uv_timer_init(&generation->uv, &self.overview_timer);
    self.is_open = uv_async_init(&generation->uv, &self.wake, on_wake) == 0;
    status_report_source = await_report;
    ask_overview(); /* so that there is an overview to fall back on */
}

void module_reports_close(void) {
    if (self.is_open)
        end_round(true);
    json_decref(self.overview);
    self.overview = NULL;
}

/* Little's law: the threads needed are the rate of requests times how long each runs. The advised
 * MaxThreads is so far above that figure that the same load raises no alarm. */
#include "executor/advice.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    LEAST_SAMPLES = 3,
    MOST_SAMPLES = 80, /* beyond 20 s, the older half is forgotten */
    SPELL_GAP_MS = 5000,
    WITHDRAWN_AFTER_MS = 3000, /* without pressure */
    NEARLY_FULL_PERCENT = 90,  /* from which the dashboard calls an executor busy */
    MOST_THREADS = 100000,     /* that MaxThreads accepts */
    LONGEST_QUEUE = 10000000,  /* that MaxQueueSize accepts */
};

static const double BUSY_CPU = 0.85, IDLE_CPU = 0.5, HEADROOM = 1.2;

static double least(double a, double b) {
    return a < b ? a : b;
}

static double most(double a, double b) {
    return a > b ? a : b;
}

/* ---- Measuring ---- */

/* The fewest active threads at which an eager executor makes a request wait. */
static int64_t usable_threads(const struct executor_settings *settings) {
    return MAX(settings->max_threads - settings->reserved_threads, (settings->max_threads + 1) / 2);
}

static int64_t newly_refused(const struct advisor *advisor, const struct task_counts *tasks) {
    const struct task_counts *last = &advisor->last.stats.tasks;
    return tasks->rejected - last->rejected + tasks->expired - last->expired;
}

static bool is_short_of_threads(const struct advisor *advisor, const struct task_counts *tasks) {
    return tasks_waiting(tasks) > 0 || newly_refused(advisor, tasks) > 0;
}

static bool reaches_alarm(const struct executor_settings *settings,
                          const struct task_counts *tasks) {
    int64_t percent = settings->alarms[ALARM_LIVENESS].threshold;
    return percent > 0 && tasks->active * 100 >= percent * settings->max_threads;
}

bool advisor_sees_pressure(const struct advisor *advisor, const struct executor_settings *settings,
                           const struct task_counts *tasks) {
    return advisor->last.now_ms != 0 &&
           (is_short_of_threads(advisor, tasks) || reaches_alarm(settings, tasks));
}

static void halve(struct spell *spell) {
    double *sums[] = {&spell->samples,
                      &spell->calm_samples,
                      &spell->short_samples,
                      &spell->starved_samples,
                      &spell->seconds,
                      &spell->cpu_seconds,
                      &spell->run_seconds,
                      &spell->active,
                      &spell->waiting,
                      &spell->runnable,
                      &spell->runnable_elsewhere,
                      &spell->submitted,
                      &spell->completed,
                      &spell->rejected,
                      &spell->expired,
                      &spell->age_seconds};
    for (size_t i = 0; i < array_length(sums); i++)
        *sums[i] /= 2;
    spell->earlier_peaks = spell->peaks;
    spell->peaks = (struct peaks){0};
}

static struct peaks higher_peaks(struct peaks a, struct peaks b) {
    return (struct peaks){MAX(a.present, b.present), MAX(a.refused, b.refused),
                          MAX(a.connections, b.connections)};
}

static void add_pressure(struct advisor *advisor, const struct executor_settings *settings,
                         const struct advice_sample *sample) {
    struct spell *spell = &advisor->spell;
    const struct advice_sample *last = &advisor->last;
    const struct task_counts *before = &last->stats.tasks, *now = &sample->stats.tasks;
    if (spell->samples == 0 || sample->now_ms - spell->last_ms > SPELL_GAP_MS)
        *spell = (struct spell){.first_ms = last->now_ms};
    else
        spell->calm_samples += (double)(last->now_ms - spell->last_ms) / ADVICE_SAMPLE_MS;
    if (spell->samples >= MOST_SAMPLES)
        halve(spell);
    spell->last_ms = sample->now_ms;
    spell->samples++;
    spell->short_samples += is_short_of_threads(advisor, now);
    spell->starved_samples += settings->growth == GROWTH_EAGER && tasks_waiting(now) > 0 &&
                              now->active < usable_threads(settings);
    spell->seconds += (double)(sample->now_ms - last->now_ms) / 1e3;
    spell->cpu_seconds += (double)(sample->cpu_us - last->cpu_us) / 1e6;
    spell->run_seconds += (double)(sample->stats.run_sum_us - last->stats.run_sum_us) / 1e6;
    spell->age_seconds += (double)sample->median_age_us / 1e6;
    spell->active += (double)now->active;
    spell->waiting += (double)tasks_waiting(now);
    spell->runnable += sample->runnable;
    spell->runnable_elsewhere += least(sample->runnable_elsewhere, sample->cpus);
    spell->submitted += (double)(now->submitted - before->submitted);
    spell->completed += (double)(now->completed - before->completed);
    spell->rejected += (double)(now->rejected - before->rejected);
    spell->expired += (double)(now->expired - before->expired);
    spell->peaks = higher_peaks(spell->peaks,
                                (struct peaks){now->active + tasks_waiting(now),
                                               newly_refused(advisor, now), sample->connections});
}

void advisor_add(struct advisor *advisor, const struct executor_settings *settings,
                 const struct advice_sample *sample) {
    struct spell *spell = &advisor->spell;
    if (advisor_sees_pressure(advisor, settings, &sample->stats.tasks))
        add_pressure(advisor, settings, sample);
    if (advisor->last.now_ms != 0 && reaches_alarm(settings, &sample->stats.tasks)) {
        spell->busy_ms += sample->now_ms - advisor->last.now_ms;
        spell->has_raised_alarm |= spell->busy_ms >= settings->alarms[ALARM_LIVENESS].hold_ms;
    } else {
        spell->busy_ms = 0;
    }
    advisor->last = *sample;
}

/* ---- The figures ---- */

/* Up, to two figures: more would claim a precision that is not there. */
static int64_t rounded(double number) {
    int64_t whole = (int64_t)(number + 0.999), step = 1;
    while (whole / step >= 100)
        step *= 10;
    return (whole + step - 1) / step * step;
}

/* A burst now and then is what the queue is for, and does not count. */
static bool keeps_requests_waiting(const struct spell *spell) {
    return spell->short_samples >= LEAST_SAMPLES &&
           spell->samples + spell->calm_samples <= 4 * spell->short_samples;
}

/* The threads that would be busy on average, had no request been refused. Beside a fast route, the
 * mean run time is too short for the refused ones, which are mostly of the route that holds the
 * threads. So they count for at least twice the age of a typical running handler. */
static double mean_demand(const struct spell *spell) {
    double mean_run = spell->run_seconds / spell->completed;
    double refused_run = most(mean_run, 2 * spell->age_seconds / spell->samples);
    double refused = spell->rejected + spell->expired;
    return ((spell->submitted - refused) * mean_run + refused * refused_run) / spell->seconds;
}

/* Requests that arrive at random pass their mean by up to three times its square root. */
static double with_random_peaks(double mean) {
    double root = 1;
    while (root * root < mean)
        root++;
    return most(mean + 3 * root, mean * HEADROOM);
}

/* The most threads that this load would hold at once. */
static double threads_needed(const struct spell *spell, const struct executor_settings *settings) {
    struct peaks peaks = higher_peaks(spell->peaks, spell->earlier_peaks);
    double present = (double)peaks.present, refused = spell->rejected + spell->expired;
    if (refused == 0) /* clients wait for their turn, so all are counted */
        return present;
    /* Clients that retry at once inflate the rate. They are no more than the connections, though
     * those may be idle, or another executor's. */
    double base = most(present, (double)settings->max_threads);
    double bound = most(4 * base, least((double)peaks.connections, 20 * base));
    if (spell->completed == 0)
        return least(present + refused, bound);
    if (mean_demand(spell) < (double)usable_threads(settings)) /* so it comes in bursts */
        return least(base + (double)peaks.refused, bound);
    return least(with_random_peaks(mean_demand(spell)), bound);
}

/* The MaxThreads at which that many busy threads raise no alarm, and stay clear of the reserve. */
static double limit_for(double needed, const struct executor_settings *settings) {
    int64_t percent = settings->alarms[ALARM_LIVENESS].threshold;
    percent = percent > 0 ? earlier(percent, NEARLY_FULL_PERCENT) : NEARLY_FULL_PERCENT;
    return most((needed + 1) * 100 / (double)percent, needed + (double)settings->reserved_threads);
}

/* ---- The advice ---- */

#define SAY(advice, ...) snprintf((advice)->text, sizeof(advice)->text, __VA_ARGS__)
#define ASK_FOR(advice, ...) snprintf((advice)->settings, sizeof(advice)->settings, __VA_ARGS__)

/* Shares of the CPUs that the process may use. */
struct cpu_use {
    double whole;     /* by the process */
    double own;       /* what grows with this executor's threads */
    const char *word; /* for the case that it is not the limit */
};

static struct cpu_use cpu_use_of(const struct spell *spell, int cpus) {
    double whole = least(spell->cpu_seconds / spell->seconds / cpus, 1);
    double runnable = spell->runnable / spell->samples / cpus;
    double elsewhere = spell->runnable_elsewhere / spell->samples / cpus;
    const char *word = whole < IDLE_CPU ? "is idle" : NULL;
    /* Clients that retry at once keep a CPU busy with 503s, which more threads would end. */
    if (spell->rejected > 10 * spell->completed)
        return (struct cpu_use){whole, least(runnable, whole),
                                word ? word : "is idle but for refusing requests"};
    if (!word)
        word = elsewhere > whole / 2 ? "is used mostly by other executors" : "has some room";
    return (struct cpu_use){whole, most(whole - elsewhere, least(runnable, whole)), word};
}

static void advise_more_threads(const struct spell *spell, const struct executor_settings *settings,
                                struct cpu_use cpu, struct advice *advice) {
    double active = spell->active / spell->samples, needed = threads_needed(spell, settings);
    bool fills_cpu = active > 0 && needed * cpu.own > active;
    int64_t threads = rounded(fills_cpu ? active / cpu.own : limit_for(needed, settings));
    if (settings->growth == GROWTH_LAZY && keeps_requests_waiting(spell)) {
        SAY(advice,
            "Growth lazy keeps %.0f threads busy while requests queue and the CPU %s; set Growth "
            "eager%s",
            active, cpu.word, threads > settings->max_threads ? " and raise MaxThreads" : "");
        if (threads > settings->max_threads)
            ASK_FOR(advice, "Growth=eager MaxThreads=%" PRId64, earlier(threads, MOST_THREADS));
        else
            ASK_FOR(advice, "Growth=eager");
        return;
    }
    if (threads <= settings->max_threads)
        threads = rounded((double)settings->max_threads * HEADROOM);
    threads = earlier(threads, MOST_THREADS);
    SAY(advice, "%s and the CPU %s (%.0f%% used); raise MaxThreads to about %" PRId64 ", %s",
        keeps_requests_waiting(spell) ? "threads are the limit"
                                      : "more threads are busy than LivenessAlarm allows",
        cpu.word, cpu.whole * 100, threads,
        fills_cpu ? "which fills the CPU; requests that still wait then need more CPUs or servers"
                  : "if what the handlers wait for can take it");
    ASK_FOR(advice, "MaxThreads=%" PRId64, threads);
}

/* The reserve keeps other routes completing beside one that hangs, and then there is no stall. */
static bool mostly_hangs(const struct spell *spell, const struct executor_settings *settings) {
    double held_seconds = spell->active / spell->samples * spell->seconds;
    return settings->stall_threshold_ms > 0 &&
           spell->last_ms - spell->first_ms >= settings->stall_threshold_ms &&
           spell->run_seconds < held_seconds / 10;
}

/* The threads would do on average, and only the queue is too short. */
static bool overflows_in_bursts(const struct spell *spell,
                                const struct executor_settings *settings) {
    return settings->growth == GROWTH_EAGER && spell->rejected > 0 && spell->expired == 0 &&
           spell->completed > 0 && !spell->has_raised_alarm &&
           mean_demand(spell) * 2 < (double)usable_threads(settings);
}

static void advise_on_threads(const struct advisor *advisor,
                              const struct executor_settings *settings, struct advice *advice) {
    const struct spell *spell = &advisor->spell;
    int cpus = advisor->last.cpus;
    struct cpu_use cpu = cpu_use_of(spell, cpus);
    double runnable = spell->runnable / spell->samples;
    if (mostly_hangs(spell, settings)) {
        SAY(advice, "most threads are held by handlers that do not return; see where they wait");
        advice->needs_stacks = true;
    } else if (cpu.own >= BUSY_CPU || runnable >= BUSY_CPU * cpus) {
        SAY(advice,
            "the CPU is the limit, so more threads will not help: the server used %.0f%% of %d "
            "CPU%s, and on average %.1f handlers were running or waiting for one; this load needs "
            "more CPUs, more servers or cheaper handlers",
            cpu.whole * 100, cpus, cpus == 1 ? "" : "s", runnable);
    } else if (spell->starved_samples > spell->samples / 2) {
        SAY(advice, "the system lets no more threads start, so a higher MaxThreads will not help; "
                    "raise the server's limit on processes or memory (ulimit -u and -v, or "
                    "systemd's TasksMax), or lower ThreadStackSize");
    } else if (overflows_in_bursts(spell, settings)) {
        int64_t excess = MAX(spell->peaks.refused, spell->earlier_peaks.refused);
        int64_t size =
            earlier(rounded(2 * (double)(settings->max_queue_size + excess)), LONGEST_QUEUE);
        SAY(advice,
            "the threads keep up, but bursts of requests overflow the queue; raise MaxQueueSize to "
            "about %" PRId64,
            size);
        ASK_FOR(advice, "MaxQueueSize=%" PRId64, size);
    } else {
        advise_more_threads(spell, settings, cpu, advice);
    }
}

static bool advise_on_queue(const struct spell *spell, const struct executor_settings *settings,
                            struct advice *advice) {
    /* Until something completes, there is no rate to go by. */
    if (settings->queue_timeout_ms == 0 || spell->expired == 0 || spell->run_seconds == 0)
        return false;
    double usable = spell->active / spell->samples * spell->completed / spell->run_seconds *
                    (double)settings->queue_timeout_ms / 1e3;
    if (usable == 0 || (double)settings->max_queue_size <= 1.5 * usable + 1)
        return false;
    SAY(advice,
        "the queue is longer than its timeout can use, so the rest only waits for a 503; to refuse "
        "those at once, which serves no more of them, lower MaxQueueSize to about %" PRId64,
        rounded(usable));
    ASK_FOR(advice, "MaxQueueSize=%" PRId64, rounded(usable));
    return true;
}

size_t advisor_explain(const struct advisor *advisor, const struct executor_settings *settings,
                       struct advice advice[MAX_ADVICE]) {
    const struct spell *spell = &advisor->spell;
    memset(advice, 0, MAX_ADVICE * sizeof *advice);
    if (advisor->last.stats.stalled) {
        SAY(advice, "no handler completes, so more threads would only hang too; see where they "
                    "wait");
        advice->needs_stacks = true;
        return 1;
    }
    if (spell->samples < LEAST_SAMPLES ||
        advisor->last.now_ms - spell->last_ms > WITHDRAWN_AFTER_MS ||
        !(keeps_requests_waiting(spell) || spell->has_raised_alarm))
        return 0;
    advise_on_threads(advisor, settings, &advice[0]);
    return 1 + advise_on_queue(spell, settings, &advice[1]);
}

/* Computes sizing advice by Little's law: the threads needed are the rate of requests times how
 * long each runs. The advised MaxThreads is far enough above that for the same load to raise no
 * alarm. */
#include "executor/advice.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    LEAST_SAMPLES = 3,
    MOST_SAMPLES = 80, /* beyond 20 s, the older half is forgotten */
    EPISODE_GAP_MS = 5000,
    WITHDRAWN_AFTER_MS = 3000, /* without pressure */
    NEARLY_FULL_PERCENT = 90,  /* from which the dashboard calls an executor busy */
    MOST_THREADS = 100000,     /* that MaxThreads accepts */
    LONGEST_QUEUE = 10000000,  /* that MaxQueueSize accepts */
};

static const double BUSY_CPU = 0.85, IDLE_CPU = 0.5, HEADROOM = 1.2;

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

static void halve(struct episode *episode) {
    double *sums[] = {&episode->samples,       &episode->calm_samples,
                      &episode->short_samples, &episode->starved_samples,
                      &episode->seconds,       &episode->cpu_seconds,
                      &episode->run_seconds,   &episode->active,
                      &episode->runnable,      &episode->runnable_elsewhere,
                      &episode->submitted,     &episode->completed,
                      &episode->rejected,      &episode->expired,
                      &episode->age_seconds};
    for (size_t i = 0; i < array_length(sums); i++)
        *sums[i] /= 2;
    episode->earlier_peaks = episode->peaks;
    episode->peaks = (struct peaks){0};
}

static struct peaks higher_peaks(struct peaks a, struct peaks b) {
    return (struct peaks){MAX(a.present, b.present), MAX(a.refused, b.refused),
                          MAX(a.connections, b.connections)};
}

static void add_pressure(struct advisor *advisor, const struct executor_settings *settings,
                         const struct advice_sample *sample) {
    struct episode *episode = &advisor->episode;
    const struct advice_sample *last = &advisor->last;
    const struct task_counts *before = &last->stats.tasks, *now = &sample->stats.tasks;
    if (episode->samples == 0 || sample->now_ms - episode->last_ms > EPISODE_GAP_MS)
        *episode = (struct episode){.first_ms = last->now_ms};
    else
        episode->calm_samples += (double)(last->now_ms - episode->last_ms) / ADVICE_SAMPLE_MS;
    if (episode->samples >= MOST_SAMPLES)
        halve(episode);
    episode->last_ms = sample->now_ms;
    episode->samples++;
    episode->short_samples += is_short_of_threads(advisor, now);
    episode->starved_samples += settings->growth == GROWTH_EAGER && tasks_waiting(now) > 0 &&
                                now->active < usable_threads(settings);
    episode->seconds += (double)(sample->now_ms - last->now_ms) / 1e3;
    episode->cpu_seconds += (double)(sample->cpu_us - last->cpu_us) / 1e6;
    episode->run_seconds += (double)(sample->stats.run_sum_us - last->stats.run_sum_us) / 1e6;
    episode->age_seconds += (double)sample->median_age_us / 1e6;
    episode->active += (double)now->active;
    episode->runnable += sample->runnable;
    episode->runnable_elsewhere += MIN(sample->runnable_elsewhere, sample->cpus);
    episode->submitted += (double)(now->submitted - before->submitted);
    episode->completed += (double)(now->completed - before->completed);
    episode->rejected += (double)(now->rejected - before->rejected);
    episode->expired += (double)(now->expired - before->expired);
    episode->peaks = higher_peaks(episode->peaks,
                                  (struct peaks){now->active + tasks_waiting(now),
                                                 newly_refused(advisor, now), sample->connections});
}

void advisor_add(struct advisor *advisor, const struct executor_settings *settings,
                 const struct advice_sample *sample) {
    struct episode *episode = &advisor->episode;
    if (advisor_sees_pressure(advisor, settings, &sample->stats.tasks))
        add_pressure(advisor, settings, sample);
    if (advisor->last.now_ms != 0 && reaches_alarm(settings, &sample->stats.tasks)) {
        episode->busy_ms += sample->now_ms - advisor->last.now_ms;
        episode->has_raised_alarm |= episode->busy_ms >= settings->alarms[ALARM_LIVENESS].hold_ms;
    } else {
        episode->busy_ms = 0;
    }
    advisor->last = *sample;
}

/* ---- The figures ---- */

/* Rounds up to two significant digits: more would claim a precision that is not there. */
static int64_t rounded(double number) {
    int64_t whole = (int64_t)(number + 0.999), step = 1;
    while (whole / step >= 100)
        step *= 10;
    return (whole + step - 1) / step * step;
}

/* A burst now and then is what the queue is for, and does not count. */
static bool keeps_requests_waiting(const struct episode *episode) {
    return episode->short_samples >= LEAST_SAMPLES &&
           episode->samples + episode->calm_samples <= 4 * episode->short_samples;
}

/* The threads that would be busy on average, had no request been refused. Refused requests mostly
 * belong to the slow route that holds the threads, and a fast route makes the mean run time too
 * short for them. So each counts for at least twice the age of a typical running handler. */
static double mean_demand(const struct episode *episode) {
    double mean_run = episode->run_seconds / episode->completed;
    double refused_run = MAX(mean_run, 2 * episode->age_seconds / episode->samples);
    double refused = episode->rejected + episode->expired;
    return ((episode->submitted - refused) * mean_run + refused * refused_run) / episode->seconds;
}

/* Requests that arrive at random pass their mean by up to three times its square root. */
static double with_random_peaks(double mean) {
    double root = 1;
    while (root * root < mean)
        root++;
    return MAX(mean + 3 * root, mean * HEADROOM);
}

/* The most threads that this load would hold at once. */
static double threads_needed(const struct episode *episode,
                             const struct executor_settings *settings) {
    struct peaks peaks = higher_peaks(episode->peaks, episode->earlier_peaks);
    double present = (double)peaks.present, refused = episode->rejected + episode->expired;
    if (refused == 0) /* none was refused, so this is the whole demand */
        return present;
    /* Clients that retry at once inflate the rate. The number of connections bounds the number of
     * clients, although some connections may be idle or use another executor. */
    double base = MAX(present, (double)settings->max_threads);
    double bound = MAX(4 * base, MIN((double)peaks.connections, 20 * base));
    if (episode->completed == 0)
        return MIN(present + refused, bound);
    if (mean_demand(episode) < (double)usable_threads(settings)) /* the load comes in bursts */
        return MIN(base + (double)peaks.refused, bound);
    return MIN(with_random_peaks(mean_demand(episode)), bound);
}

/* The MaxThreads at which that many busy threads raise no alarm, and stay clear of the reserve. */
static double limit_for(double needed, const struct executor_settings *settings) {
    int64_t percent = settings->alarms[ALARM_LIVENESS].threshold;
    percent = percent > 0 ? earlier(percent, NEARLY_FULL_PERCENT) : NEARLY_FULL_PERCENT;
    return MAX((needed + 1) * 100 / (double)percent, needed + (double)settings->reserved_threads);
}

/* ---- The advice ---- */

#define SAY(advice, ...) snprintf((advice)->text, sizeof(advice)->text, __VA_ARGS__)
#define ASK_FOR(advice, ...) snprintf((advice)->settings, sizeof(advice)->settings, __VA_ARGS__)

/* Shares of the CPUs that the process may use. */
struct cpu_use {
    double whole;     /* by the process */
    double own;       /* what grows with this executor's threads */
    const char *word; /* describes the CPU when it is not the limit */
};

static struct cpu_use cpu_use_of(const struct episode *episode, int cpus) {
    double whole = MIN(episode->cpu_seconds / episode->seconds / cpus, 1);
    double runnable = episode->runnable / episode->samples / cpus;
    double elsewhere = episode->runnable_elsewhere / episode->samples / cpus;
    const char *word = whole < IDLE_CPU ? "is idle" : NULL;
    /* Clients that retry at once keep a CPU busy with 503s, which more threads would end. */
    if (episode->rejected > 10 * episode->completed)
        return (struct cpu_use){whole, MIN(runnable, whole),
                                word ? word : "is idle but for refusing requests"};
    if (!word)
        word = elsewhere > whole / 2 ? "is used mostly by other executors" : "has some room";
    return (struct cpu_use){whole, MAX(whole - elsewhere, MIN(runnable, whole)), word};
}

static void advise_more_threads(const struct episode *episode,
                                const struct executor_settings *settings, struct cpu_use cpu,
                                struct advice *advice) {
    double active = episode->active / episode->samples, needed = threads_needed(episode, settings);
    bool fills_cpu = active > 0 && needed * cpu.own > active;
    int64_t threads = rounded(fills_cpu ? active / cpu.own : limit_for(needed, settings));
    if (settings->growth == GROWTH_LAZY && keeps_requests_waiting(episode)) {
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
        keeps_requests_waiting(episode) ? "threads are the limit"
                                        : "more threads are busy than LivenessAlarm allows",
        cpu.word, cpu.whole * 100, threads,
        fills_cpu ? "which fills the CPU; requests that still wait then need more CPUs or servers"
                  : "if what the handlers wait for can take it");
    ASK_FOR(advice, "MaxThreads=%" PRId64, threads);
}

/* Detects a hanging route that causes no stall, because the reserve lets other routes complete. */
static bool mostly_hangs(const struct episode *episode, const struct executor_settings *settings) {
    double held_seconds = episode->active / episode->samples * episode->seconds;
    return settings->stall_threshold_ms > 0 &&
           episode->last_ms - episode->first_ms >= settings->stall_threshold_ms &&
           episode->run_seconds < held_seconds / 10;
}

/* Whether there are enough threads on average, and only the queue is too short. */
static bool overflows_in_bursts(const struct episode *episode,
                                const struct executor_settings *settings) {
    return settings->growth == GROWTH_EAGER && episode->rejected > 0 && episode->expired == 0 &&
           episode->completed > 0 && !episode->has_raised_alarm &&
           mean_demand(episode) * 2 < (double)usable_threads(settings);
}

static void advise_on_threads(const struct advisor *advisor,
                              const struct executor_settings *settings, struct advice *advice) {
    const struct episode *episode = &advisor->episode;
    int cpus = advisor->last.cpus;
    struct cpu_use cpu = cpu_use_of(episode, cpus);
    double runnable = episode->runnable / episode->samples;
    if (mostly_hangs(episode, settings)) {
        SAY(advice, "most threads are held by handlers that do not return; see where they wait");
        advice->needs_stacks = true;
    } else if (cpu.own >= BUSY_CPU || runnable >= BUSY_CPU * cpus) {
        SAY(advice,
            "the CPU is the limit, so more threads will not help: the server used %.0f%% of %d "
            "CPU%s, and on average %.1f handlers were running or waiting for one; this load needs "
            "more CPUs, more servers or cheaper handlers",
            cpu.whole * 100, cpus, cpus == 1 ? "" : "s", runnable);
    } else if (episode->starved_samples > episode->samples / 2) {
        SAY(advice, "the system lets no more threads start, so a higher MaxThreads will not help; "
                    "raise the server's limit on processes or memory (ulimit -u and -v, or "
                    "systemd's TasksMax), or lower ThreadStackSize");
    } else if (overflows_in_bursts(episode, settings)) {
        int64_t excess = MAX(episode->peaks.refused, episode->earlier_peaks.refused);
        int64_t size =
            earlier(rounded(2 * (double)(settings->max_queue_size + excess)), LONGEST_QUEUE);
        SAY(advice,
            "the threads keep up, but bursts of requests overflow the queue; raise MaxQueueSize to "
            "about %" PRId64,
            size);
        ASK_FOR(advice, "MaxQueueSize=%" PRId64, size);
    } else {
        advise_more_threads(episode, settings, cpu, advice);
    }
}

static bool advise_on_queue(const struct episode *episode, const struct executor_settings *settings,
                            struct advice *advice) {
    /* Until something completes, there is no rate to go by. */
    if (settings->queue_timeout_ms == 0 || episode->expired == 0 || episode->run_seconds == 0)
        return false;
    double usable = episode->active / episode->samples * episode->completed / episode->run_seconds *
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
    const struct episode *episode = &advisor->episode;
    memset(advice, 0, MAX_ADVICE * sizeof *advice);
    if (advisor->last.stats.stalled) {
        SAY(advice, "no handler completes, so more threads would only hang too; see where they "
                    "wait");
        advice->needs_stacks = true;
        return 1;
    }
    if (episode->samples < LEAST_SAMPLES ||
        advisor->last.now_ms - episode->last_ms > WITHDRAWN_AFTER_MS ||
        !(keeps_requests_waiting(episode) || episode->has_raised_alarm))
        return 0;
    advise_on_threads(advisor, settings, &advice[0]);
    return 1 + advise_on_queue(episode, settings, &advice[1]);
}

/* Sizing advice for one executor, from what is measured while it is under pressure: while requests
 * wait or are refused, or so many threads are busy that LivenessAlarm is reached. It is plain
 * arithmetic on samples that the caller takes. */
#pragma once

#include "executor/executor.h"

enum {
    ADVICE_SAMPLE_MS = 250,
    MAX_ADVICE = 2, /* at one time: on the threads, and on the queue */
};

struct advice_sample {
    int64_t now_ms;
    struct executor_stats stats;
    int64_t cpu_us;        /* that the process has used so far */
    int cpus;              /* that it may use */
    int64_t connections;   /* that it has open */
    int64_t median_age_us; /* of the running handlers */
    /* Handlers that want a CPU and are not blocked: this executor's, and those of all others. */
    double runnable, runnable_elsewhere;
};

/* All zero is one that has seen nothing, which is also how it starts afresh. */
struct advisor {
    struct advice_sample last;
    /* The latest spell of pressure. The sums are over those of its samples that showed it. */
    struct spell {
        int64_t first_ms, last_ms;
        int64_t busy_ms;       /* for how long LivenessAlarm has been reached without a break */
        bool has_raised_alarm; /* that has lasted for the alarm's hold */
        double samples, calm_samples;
        double short_samples;   /* in which requests waited or were refused */
        double starved_samples; /* in which they waited although MaxThreads allowed more threads */
        double seconds, cpu_seconds, run_seconds, age_seconds;
        double active, waiting, runnable, runnable_elsewhere;
        double submitted, completed, rejected, expired;
        /* The most in one sample: since the sums were last halved, and in the period before. */
        struct peaks {
            int64_t present; /* running or waiting */
            int64_t refused, connections;
        } peaks, earlier_peaks;
    } spell;
};

struct advice {
    char text[320];
    char settings[64]; /* the change that it asks for, as eagerctl set takes it; or "" */
    bool needs_stacks; /* no setting helps, and eagerctl stacks shows why */
};

/* Whether the next sample, with these counts, shows pressure. If not, its figures of the running
 * handlers are not used. */
bool advisor_sees_pressure(const struct advisor *advisor, const struct executor_settings *settings,
                           const struct task_counts *tasks);
void advisor_add(struct advisor *advisor, const struct executor_settings *settings,
                 const struct advice_sample *sample);

/* Fills in the advice that holds now, and returns how many pieces there are. */
size_t advisor_explain(const struct advisor *advisor, const struct executor_settings *settings,
                       struct advice advice[MAX_ADVICE]);

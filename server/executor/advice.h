/* Sizing advice for one executor, from what is measured under pressure. *Pressure* means that
 * requests wait or are refused, or so many threads are busy that LivenessAlarm is reached. It is
 * plain arithmetic on samples that the caller takes. */
#pragma once

#include "executor/executor.h"

enum {
    ADVICE_SAMPLE_MS = 250,
    MAX_ADVICE = 2, /* at one time: one on the threads, one on the queue */
};

struct advice_sample {
    int64_t now_ms;
    struct executor_stats stats;
    int64_t cpu_us;        /* used by the process so far */
    int cpus;              /* usable by the process */
    int64_t connections;   /* open in the process */
    int64_t median_age_us; /* of the running handlers */
    /* Handlers that want a CPU and are not blocked: this executor's, and those of all others. */
    double runnable, runnable_elsewhere;
};

/* Zero the struct to initialise or reset it. */
struct advisor {
    struct advice_sample last;
    /* The latest episode of pressure. The sums cover only the samples that showed pressure. */
    struct episode {
        int64_t first_ms, last_ms;
        int64_t busy_ms;       /* for how long LivenessAlarm has been reached without a break */
        bool has_raised_alarm; /* busy_ms has reached the alarm's hold time */
        double samples, calm_samples;
        double short_samples;   /* in which requests waited or were refused */
        double starved_samples; /* in which requests waited with fewer than MaxThreads busy */
        double seconds, cpu_seconds, run_seconds, age_seconds;
        double active, runnable, runnable_elsewhere;
        double submitted, completed, rejected, expired;
        /* The maxima of any one sample: since the sums were last halved, and before that. */
        struct peaks {
            int64_t present; /* running or waiting */
            int64_t refused, connections;
        } peaks, earlier_peaks;
    } episode;
};

struct advice {
    char text[320];
    char settings[64]; /* the advised change, in the syntax of eagerctl set; or "" */
    bool needs_stacks; /* no setting helps, and eagerctl stacks shows why */
};

/* Whether the next sample, with these counts, would show pressure. If not, the caller need not
 * measure the running handlers for it. */
bool advisor_sees_pressure(const struct advisor *advisor, const struct executor_settings *settings,
                           const struct task_counts *tasks);
void advisor_add(struct advisor *advisor, const struct executor_settings *settings,
                 const struct advice_sample *sample);

/* Fills in the advice that holds now, and returns how many pieces there are. */
size_t advisor_explain(const struct advisor *advisor, const struct executor_settings *settings,
                       struct advice advice[MAX_ADVICE]);

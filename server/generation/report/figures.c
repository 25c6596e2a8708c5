/* Writes counts of tasks and histograms as JSON. */
#include "generation/report/figures.h"

void figures_put_counts(json_t *object, const struct task_counts *tasks) {
    json_put_integer(object, "active", tasks->active);
    json_put_integer(object, "queued", tasks->queued);
    json_put_integer(object, "offering", tasks->offering);
    json_put_integer(object, "submitted", tasks->submitted);
    json_put_integer(object, "completed", tasks->completed);
    json_put_integer(object, "rejected", tasks->rejected);
    json_put_integer(object, "expired", tasks->expired);
    json_put_integer(object, "cancelled", tasks->cancelled);
}

static json_t *describe_histogram(const struct histogram *histogram) {
    json_t *object = json_object(), *buckets = json_array();
    json_put_integer(object, "count", histogram->count);
    json_put_integer(object, "sum_us", histogram->sum_us);
    json_put_integer(object, "p50_us", histogram_percentile_us(histogram, 50));
    json_put_integer(object, "p90_us", histogram_percentile_us(histogram, 90));
    json_put_integer(object, "p99_us", histogram_percentile_us(histogram, 99));
    json_put_integer(object, "max_us", histogram->max_us);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram->buckets[i] > 0)
            json_array_append_new(buckets, json_pack("[I, I]", (json_int_t)histogram_bound_us(i),
                                                     (json_int_t)histogram->buckets[i]));
    json_object_set_new(object, "buckets", buckets);
    return object;
}

void figures_put_timings(json_t *object, const struct timings *timings) {
    json_object_set_new(object, "queue_wait", describe_histogram(&timings->queue_wait));
    json_object_set_new(object, "run_time", describe_histogram(&timings->run_time));
}

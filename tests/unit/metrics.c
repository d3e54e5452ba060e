// Whatever span is asked for, the zoom summaries give what the samples themselves do.

#include "report/stats/metrics.h"
#include "report/write/metrics.h"

#include <glib/gstdio.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ORIGIN = 1000,
    SAMPLE_COUNT = 3000,
    QUERY_COUNT = 300,
};

typedef struct {
    Span span;
    double value;
} Sample;

static void write_samples(const char *path, Sample *samples, GRand *random)
{
    g_autoptr(ReportWriter) writer = writer_create(path, ORIGIN, NULL);
    RecordText name = {"nic\teth0\trx\tB/s"}, none = {0};
    int64_t time = 0;
    for (Sample *sample = samples; sample < samples + SAMPLE_COUNT; sample++) {
        time += g_rand_int_range(random, 0, 8) ? 0 : g_rand_int(random);
        int64_t end = time + 1 + (g_rand_int(random) >> g_rand_int_range(random, 2, 12));
        *sample = (Sample){{time, end}, g_rand_int_range(random, 0, 3) * (double)(time >> 34)};
        Record record = {.metric = {HGPTI_ACTIVITY_KIND_METRIC, .start = ORIGIN + time,
                                    .end = ORIGIN + end, .value = sample->value}};
        writer_add(writer, NULL, &record, &name, &none);
        // What is repeated, or is no number, changes nothing.
        writer_add(writer, NULL, &record, &name, &none);
        record.metric.end++;
        record.metric.value = NAN;
        writer_add(writer, NULL, &record, &name, &none);
        if (!g_rand_int_range(random, 0, 50))
            assert_true(writer_commit(writer, NULL));
        time = end;
    }
    assert_true(writer_commit(writer, NULL) && writer_finish(writer, NULL));
}

static void check_span(Report *report, const Sample *samples, Span span)
{
    MetricSummary expected = {.minimum = INFINITY, .maximum = -INFINITY};
    for (const Sample *sample = samples; sample < samples + SAMPLE_COUNT; sample++) {
        int64_t time = MIN(sample->span.end, span.end) - MAX(sample->span.start, span.start);
        if (time <= 0)
            continue;
        expected.time += time;
        expected.weighted_sum += sample->value * (double)time;
        expected.minimum = MIN(expected.minimum, sample->value);
        expected.maximum = MAX(expected.maximum, sample->value);
    }
    g_autoptr(Query) query = query_new(report, &(Selection){.time = &span}, NULL);
    g_autoptr(GArray) found = metric_summaries_read(query);
    assert_int_equal(found->len, expected.time > 0);
    if (!found->len)
        return;
    const MetricSummary *actual = &g_array_index(found, MetricSummary, 0);
    assert_int_equal(actual->time, expected.time);
    assert_true(actual->minimum == expected.minimum && actual->maximum == expected.maximum);
    assert_true(fabs(metric_mean(actual) - metric_mean(&expected)) < 1e-9);
}

static void test_any_span_is_summed_exactly(void **state)
{
    g_autofree char *folder = g_dir_make_tmp("metrics-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "r.asysrep", NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree Sample *samples = g_new(Sample, SAMPLE_COUNT);
    write_samples(path, samples, random);
    g_autoptr(Report) report = report_open(path, NULL);
    check_span(report, samples, ALL_TIME);
    double total = (double)samples[SAMPLE_COUNT - 1].span.end;
    for (int i = 0; i < QUERY_COUNT; i++) {
        int64_t start = i % 4 ? (int64_t)(total * g_rand_double(random)) : samples[i].span.start;
        int64_t length = (int64_t)(total * g_rand_double(random)) >> i % 16;
        check_span(report, samples, (Span){start, start + length});
    }
    g_autofree char *journal = g_strconcat(path, "-journal", NULL);
    g_unlink(journal);
    g_unlink(path);
    g_rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_any_span_is_summed_exactly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

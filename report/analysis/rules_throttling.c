// Whether power or heat held a GPU's clock down, from its metrics.
#include "report/analysis/rules.h"

#include <math.h>

// A healthy GPU that is worked hard meets its power limit.
#define UNUSUAL_FOR_POWER 0.15

static const struct {
    const char *metric, *limit, *advice;
    double least_share;
} limits[] = {
    {"throttle_power_cap", "its power limit",
     "See in nvidia-smi -q -d POWER whether the limit is below the card's own, and have it raised. "
     "At the full limit, lower precision does more for each watt.",
     UNUSUAL_FOR_POWER},
    {"throttle_thermal", "its temperature",
     "Check this GPU's cooling, and compare its temperature with the others'. Move the job off it "
     "if "
     "it alone is hot.",
     WORTH_A_CHANGE},
    {"throttle_hardware", "a hardware slowdown",
     "Have this machine's power supply and cooling checked, and move the job off it meanwhile.",
     WORTH_A_CHANGE},
};

typedef struct {
    double mean, peak; // NAN with no samples. The peak is that of the whole report.
    Span highest;      // The first sample at the highest value within the span.
} Reading;

static Reading read_metric(Report *report, const Lane *lane, const char *name, Span span)
{
    g_autoptr(Rows) rows = report_select(
        report,
        "SELECT start, duration, value FROM metrics m CROSS JOIN metric_samples ON metricId = m.id "
        "WHERE scope = 'gpu' AND device = %Q AND name = %Q",
        lane->gpu_uuid, name);
    Reading reading = {NAN, NAN};
    double sum = 0, time = 0, highest = -INFINITY;
    while (report_next(report, rows)) {
        double start = sqlite3_column_double(rows, 0), value = sqlite3_column_double(rows, 2);
        double end = MIN(start + sqlite3_column_double(rows, 1), (double)span.end);
        start = MAX(start, (double)span.start);
        reading.peak = fmax(reading.peak, value);
        if (start >= end)
            continue;
        sum += value * (end - start);
        time += end - start;
        if (value > highest)
            reading.highest.start = (int64_t)start;
        if (value > highest || (value == highest && (int64_t)start <= reading.highest.end))
            reading.highest.end = (int64_t)end;
        highest = MAX(highest, value);
    }
    if (time > 0)
        reading.mean = sum / time;
    return reading;
}

static double rated_megahertz(Report *report, const Lane *lane)
{
    g_autoptr(Rows) rows =
        report_select(report, "SELECT clockRate / 1e6 FROM gpus WHERE uuid = %Q", lane->gpu_uuid);
    return report_next(report, rows) ? sqlite3_column_double(rows, 0) : 0;
}

void check_throttling(Inquiry *inquiry)
{
    const Lane *lane = inquiry->lane;
    Report *report = inquiry->sweep->source->trace->report;
    Span span = NO_TIME;
    for (size_t i = 0; i < lane->steps->len; i++) {
        if (g_array_index(lane->steps, LaneStep, i).kind != STEP_WARM_UP)
            span_extend(&span, g_array_index(lane->steps, LaneStep, i).span);
    }
    Reading clock = read_metric(report, lane, "sm_clock", span), worst = {0};
    if (!isfinite(clock.mean))
        return;
    inquiry->analysis->state->data |= HAS_CLOCKS;
    size_t limit = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        Reading held = read_metric(report, lane, limits[i].metric, span);
        if (held.mean > worst.mean) {
            worst = held;
            limit = i;
        }
    }
    // A clock also falls when there is little to do, so only the throttled time counts.
    double full = fmax(clock.peak, rated_megahertz(report, lane));
    double loss = fmin(1 - clock.mean / full, worst.mean / 100);
    double time = loss * (double)lane->split.time[USE_COMPUTE];
    if (!(time >= LEAST_STAKE &&
          time >= limits[limit].least_share * (double)split_total(&lane->split)))
        return;
    Finding *finding =
        finding_add(inquiry, lane, time, NULL,
                    inquiry_text(inquiry, "The GPU is slowed by %s", limits[limit].limit),
                    limits[limit].advice);
    finding->span = worst.highest;
    finding_say(
        inquiry, finding,
        "It is throttled %.0f%% of the time, and its clock averages %.0f MHz of %.0f. The time "
        "at stake assumes that its kernels follow the clock.",
        worst.mean, clock.mean, full);
    finding_measure(finding, "throttled_percent", worst.mean);
    finding_measure(finding, "clock_mhz", clock.mean);
}

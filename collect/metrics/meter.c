#include "collect/metrics/meter.h"

#include "hgpti/record.h"

#include <math.h>

#define SEPARATOR METRIC_NAME_SEPARATOR

typedef struct {
    uint64_t time; // 0: there was none.
    uint64_t part;
    uint64_t whole;
} Reading;

struct Meter {
    const MeterSink *sink;
    void *context;
    GHashTable *readings; // The last of each name.
    GString *name;
    size_t prefix_length;
    uint64_t now;
};

Meter *meter_new(const MeterSink *sink, void *context)
{
    Meter *meter = g_new(Meter, 1);
    *meter = (Meter){sink, context, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     g_string_new(NULL)};
    return meter;
}

void meter_free(Meter *meter)
{
    g_hash_table_unref(meter->readings);
    g_string_free(meter->name, TRUE);
    g_free(meter);
}

void meter_restart(Meter *meter)
{
    g_hash_table_remove_all(meter->readings);
}

void meter_select(Meter *meter, const char *scope, const char *device)
{
    g_string_printf(meter->name, "%s" SEPARATOR "%s" SEPARATOR, scope, device);
    meter->prefix_length = meter->name->len;
    meter->now = record_clock_ns();
}

static void choose_metric(Meter *meter, const char *name, const char *unit)
{
    g_string_truncate(meter->name, meter->prefix_length);
    g_string_append(g_string_append(g_string_append(meter->name, name), SEPARATOR), unit);
}

static Reading *last_reading(Meter *meter, const char *name, const char *unit)
{
    choose_metric(meter, name, unit);
    Reading *reading = g_hash_table_lookup(meter->readings, meter->name->str);
    if (!reading) {
        reading = g_new0(Reading, 1);
        g_hash_table_insert(meter->readings, g_strdup(meter->name->str), reading);
    }
    return reading;
}

// Further digits are noise, and would keep equal neighbours from sharing a row.
static void add_sample(const Meter *meter, uint64_t start, uint64_t end, double value)
{
    double rounded = value >= 1000 ? round(value) : round(value * 100) / 100;
    if (start && start < end)
        meter->sink->add_sample(meter->context, meter->name->str, start, end, rounded);
}

void meter_level(Meter *meter, const char *name, const char *unit, double value)
{
    Reading *last = last_reading(meter, name, unit);
    add_sample(meter, last->time, meter->now, value);
    last->time = meter->now;
}

void meter_rate(Meter *meter, const char *name, const char *unit, uint64_t total, double scale)
{
    Reading *last = last_reading(meter, name, unit);
    double seconds = (double)(meter->now - last->time) / SECOND_NS;
    if (total >= last->part && seconds > 0)
        add_sample(meter, last->time, meter->now, (double)(total - last->part) * scale / seconds);
    *last = (Reading){meter->now, total};
}

void meter_share(Meter *meter, const char *name, uint64_t part, uint64_t whole)
{
    Reading *last = last_reading(meter, name, "%");
    if (last->time && whole == last->whole)
        return;
    if (whole > last->whole) {
        // The kernel's count of I/O waits can step back.
        double grown = part > last->part ? (double)(part - last->part) : 0;
        add_sample(meter, last->time, meter->now,
                   MIN(100 * grown / (double)(whole - last->whole), 100));
    }
    *last = (Reading){meter->now, part, whole};
}

void meter_sample(Meter *meter, const char *name, const char *unit, uint64_t start, uint64_t end,
                  double value)
{
    choose_metric(meter, name, unit);
    add_sample(meter, start, end, value);
}

void meter_diagnose(Meter *meter, const char *kind, uint64_t count, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    meter->sink->add_diagnostic(meter->context, kind, count, message);
}

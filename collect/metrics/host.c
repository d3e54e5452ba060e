#include "collect/metrics/sources.h"
#include "collect/system_files.h"

#include <sched.h>
#include <string.h>

enum {
    KIBIBYTE = 1024,
    MAX_CPUS = 8192,
};

// The columns of /proc/stat.
enum {
    TICKS_IDLE = 3,
    TICKS_IOWAIT = 4,
    TICKS_STEAL = 7,
    TICK_KINDS,
};

typedef struct {
    MetricSource source;
    char *proc;
    char *cpu_group; // The nearest cgroup that limits each, or NULL.
    char *memory_group;
    cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE]; // Those that the job may use.
} HostSource;

static void read_cpus(const HostSource *host, Meter *meter)
{
    g_autofree char *text = system_text(host->proc, "stat");
    uint64_t ticks[TICK_KINDS] = {0};
    uint64_t all = 0;
    for (char *next = text; next && (next = strstr(next, "\ncpu"));) {
        uint64_t cpu = g_ascii_strtoull(next + strlen("\ncpu"), &next, 10);
        for (int kind = 0; kind < TICK_KINDS && CPU_ISSET_S(cpu, sizeof host->cpus, host->cpus);
             kind++) {
            uint64_t count = g_ascii_strtoull(next, &next, 10);
            ticks[kind] += count;
            all += count;
        }
    }
    meter_share(meter, "cpu_busy",
                all - ticks[TICKS_IDLE] - ticks[TICKS_IOWAIT] - ticks[TICKS_STEAL], all);
    meter_share(meter, "cpu_iowait", ticks[TICKS_IOWAIT], all);
    meter_share(meter, "cpu_steal", ticks[TICKS_STEAL], all);
}

static void read_memory(const HostSource *host, Meter *meter)
{
    g_autofree char *text = system_text(host->proc, "meminfo");
    uint64_t total, unused;
    if (system_keyed_number(text, "MemTotal:", &total) &&
        system_keyed_number(text, "MemAvailable:", &unused)) {
        meter_level(meter, "memory_used", "B", ((double)total - (double)unused) * KIBIBYTE);
        meter_level(meter, "memory_available", "B", (double)unused * KIBIBYTE);
    }
    if (system_keyed_number(text, "SwapTotal:", &total) && total &&
        system_keyed_number(text, "SwapFree:", &unused))
        meter_level(meter, "swap_used", "B", ((double)total - (double)unused) * KIBIBYTE);
}

static void read_paging(const HostSource *host, Meter *meter)
{
    g_autofree char *text = system_text(host->proc, "vmstat");
    uint64_t total;
    if (system_keyed_number(text, "pgpgin", &total))
        meter_rate(meter, "disk_read", "B/s", total, KIBIBYTE);
    if (system_keyed_number(text, "pgpgout", &total))
        meter_rate(meter, "disk_write", "B/s", total, KIBIBYTE);
    if (system_keyed_number(text, "pgmajfault", &total))
        meter_rate(meter, "major_faults", "count/s", total, 1);
}

static void read_limits(const HostSource *host, Meter *meter)
{
    g_autofree char *text = host->cpu_group ? system_text(host->cpu_group, "cpu.stat") : NULL;
    uint64_t part, whole;
    if (system_keyed_number(text, "nr_throttled", &part) &&
        system_keyed_number(text, "nr_periods", &whole))
        meter_share(meter, "cpu_throttled", part, whole);
    if (host->memory_group && system_number(host->memory_group, "memory.current", &part) &&
        system_number(host->memory_group, "memory.max", &whole)) {
        meter_level(meter, "cgroup_memory_used", "B", (double)part);
        meter_level(meter, "cgroup_memory_limit", "B", (double)whole);
    }
}

static void read_host(MetricSource *source, Meter *meter)
{
    const HostSource *host = (HostSource *)source;
    meter_select(meter, "host", "");
    read_cpus(host, meter);
    read_memory(host, meter);
    read_paging(host, meter);
    read_limits(host, meter);
}

// A limit's file starts with a number, or else with "max".
static char *find_limiting_group(const char *proc, const char *limit_file)
{
    g_autofree char *groups = system_text(proc, "self/cgroup");
    const char *line = groups ? strstr(groups, "0::/") : NULL;
    if (!line)
        return NULL;
    line += strlen("0::");
    g_autofree char *mount = system_path("sys/fs/cgroup");
    g_autofree char *folder = g_strdup_printf("%s%.*s", mount, (int)strcspn(line, "\n"), line);
    for (; strlen(folder) >= strlen(mount); *strrchr(folder, '/') = '\0') {
        g_autofree char *limit = system_text(folder, limit_file);
        if (limit && g_ascii_isdigit(*limit))
            return g_steal_pointer(&folder);
    }
    return NULL;
}

static void free_host(MetricSource *source)
{
    HostSource *host = (HostSource *)source;
    g_free(host->proc);
    g_free(host->cpu_group);
    g_free(host->memory_group);
    g_free(host);
}

MetricSource *host_source_new(void)
{
    HostSource *host = g_new0(HostSource, 1);
    host->source = (MetricSource){read_host, NULL, free_host};
    host->proc = system_path("proc");
    host->cpu_group = find_limiting_group(host->proc, "cpu.max");
    host->memory_group = find_limiting_group(host->proc, "memory.max");
    sched_getaffinity(0, sizeof host->cpus, host->cpus);
    return &host->source;
}

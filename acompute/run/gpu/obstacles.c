#include "acompute/run/gpu/obstacles.h"

#include "common/demangle.h"

#include <cupti_result.h>
#include <glib.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WHAT_REMAINS "Time, launch shape and theoretical occupancy are still measured"
#define USE_BUILTIN                                                                                \
    "--backend builtin counts sectors, bank conflicts and divergence with no counters"

char *obstacle_reason(Obstacle obstacle)
{
    static const char *const reasons[OBSTACLE_COUNT] = {
        [OBSTACLE_NONE] = "CUPTI gave no value",
        [OBSTACLE_CUPTI] = "CUPTI failed",
        [OBSTACLE_OLD] = "that takes the CUPTI of CUDA 12.6 or later",
        [OBSTACLE_REFUSED] = "the driver refused the launch",
        [OBSTACLE_FAULT] = "a kernel failed",
        [OBSTACLE_COLLECTIVE] = "a collective cannot be measured alone",
        [OBSTACLE_WAITS] = "the kernel did not end by itself",
        [OBSTACLE_BEHIND] = "earlier work was still running",
        [OBSTACLE_TOO_LONG] = "the kernel runs too long to be counted by instruction",
        [OBSTACLE_CAPTURE] = "a graph was being captured",
        [OBSTACLE_FOREIGN_MEMORY] = "it uses the host's or another GPU's memory",
        [OBSTACLE_OTHER_WRITERS] =
            "another GPU, process or thread may be writing to the memory that would be restored",
        [OBSTACLE_NO_CHECKPOINT] = "the GPU's memory could not be saved",
        [OBSTACLE_NO_RESTORE] = "the GPU's memory could not be restored",
        [OBSTACLE_REFUSED_PASS] = "the driver refused the launch while it was being measured",
        [OBSTACLE_COOPERATIVE] =
            "a cooperative launch is counted by instruction only under kernel replay",
    };
    bool is_cupti = obstacle.kind == OBSTACLE_CUPTI;
    if (is_cupti && obstacle.result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        return g_strdup("this host forbids the GPU's counters");
    if (is_cupti && obstacle.result == CUPTI_ERROR_HARDWARE_BUSY)
        return g_strdup("another program holds the GPU's counters");
    if (is_cupti && obstacle.result == CUPTI_ERROR_INVALID_MODULE)
        return g_strdup("CUPTI could not tie its samples to this launch");
    bool has_code =
        obstacle.result && obstacle.kind != OBSTACLE_WAITS && obstacle.kind != OBSTACLE_BEHIND;
    return has_code ? g_strdup_printf("%s (error %u)", reasons[obstacle.kind], obstacle.result)
                    : g_strdup(reasons[obstacle.kind]);
}

static char *explain_forbidden(void)
{
    return g_strdup(
        "this host keeps the GPU's counters for administrators (CUPTI error 35, "
        "ERR_NVGPUCTRPERM). " WHAT_REMAINS ".\n"
        "  The host's owner can load the driver with NVreg_RestrictProfilingToAdminUsers=0, or "
        "give you\n  CAP_SYS_ADMIN (sudo, or docker run --cap-add SYS_ADMIN). Nothing done inside "
        "a "
        "container helps,\n  not even as root.\n  " USE_BUILTIN);
}

// Those that this process can see.
static char *find_holders(void)
{
    static const char *const suspects[] = {
        "nv-hostengine", "dcgm-exporter", "dcgmi", "dynolog", "ncu",
        "nsys",          "nvprof",        "acu",   "asys",    NULL};
    GString *found = g_string_new(NULL);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *pid; processes && (pid = g_dir_read_name(processes));) {
        g_autofree char *path = g_strconcat("/proc/", pid, "/comm", NULL);
        g_autofree char *name = NULL;
        pid_t number = (pid_t)g_ascii_strtoll(pid, NULL, 10);
        if (number && g_file_get_contents(path, &name, NULL, NULL) &&
            g_strv_contains(suspects, g_strchomp(name)) &&
            !(g_str_equal(name, "acu") && getpgid(number) == getpgrp()))
            g_string_append_printf(found, "%s%s (pid %s)", found->len ? ", " : "", name, pid);
    }
    return g_string_free(found, !found->len);
}

static char *explain_busy(void)
{
    g_autofree char *holders = find_holders();
    return g_strdup_printf(
        "another program holds the GPU's counters (CUPTI error 26). " WHAT_REMAINS ".\n"
        "  The likely holder is %s.\n"
        "  'dcgmi profile --pause' makes DCGM let go, and 'dcgmi profile --resume' undoes that.",
        holders ? holders
                : "DCGM (nv-hostengine or dcgm-exporter) on the host, another profiler, or another "
                  "process of this job on the same GPU");
}

char *obstacle_advice(Obstacle obstacle, const char *kernel, double timeout_seconds)
{
    g_autofree char *name = demangle_short(kernel);
    g_autofree char *reason = obstacle_reason(obstacle);
    switch ((ObstacleKind)obstacle.kind) {
    case OBSTACLE_CUPTI:
        if (obstacle.result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
            return explain_forbidden();
        if (obstacle.result == CUPTI_ERROR_HARDWARE_BUSY)
            return explain_busy();
        // fall through
    case OBSTACLE_OLD:
    case OBSTACLE_CAPTURE:
    case OBSTACLE_REFUSED_PASS:
    case OBSTACLE_COOPERATIVE:
        return g_strdup_printf("some values of %s, and perhaps of later kernels, are missing: %s",
                               name, reason);
    case OBSTACLE_COLLECTIVE:
        return g_strdup_printf("collectives such as %s wait for other GPUs, so they are timed, and "
                               "neither replayed nor counted",
                               name);
    case OBSTACLE_WAITS:
        return g_strdup_printf(
            "%s had not ended after %g s, so it may be waiting for another kernel or for the host. "
            "It and what runs beside it are neither replayed nor counted. If it is only slow, "
            "raise --kernel-timeout",
            name, timeout_seconds);
    case OBSTACLE_TOO_LONG:
        return g_strdup_printf(
            "kernels that run over %g s, such as %s, are not counted by instruction, "
            "which makes them up to a thousand times slower. Give it less work, or "
            "raise --kernel-timeout",
            timeout_seconds / TIMEOUT_PER_PATCHED, name);
    case OBSTACLE_BEHIND:
        return g_strdup_printf("%s was launched beside work that did not end, so it is "
                               "neither replayed nor counted",
                               name);
    case OBSTACLE_FOREIGN_MEMORY:
    case OBSTACLE_OTHER_WRITERS:
    case OBSTACLE_NO_CHECKPOINT:
        return g_strdup_printf(
            "%s is not replayed, since %s%s. Such a kernel gives one pass in each of its next "
            "launches, as with "
            "--replay-mode rotate; --replay-mode application measures a single launch",
            name, reason,
            obstacle.kind == OBSTACLE_NO_CHECKPOINT && !obstacle.result
                ? " (libcheckpoint.so is not beside CUPTI)"
                : "");
    case OBSTACLE_NO_RESTORE:
        return g_strdup_printf("after %s, %s, so the program's results may be wrong. Use "
                               "--replay-mode application",
                               name, reason);
    default:
        return NULL;
    }
}

static bool is_administrator(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, data) != 0 ||
           data[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN) ||
           data[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON);
}

char *obstacle_foreseen(void)
{
    g_autofree char *settings = NULL;
    return g_file_get_contents("/proc/driver/nvidia/params", &settings, NULL, NULL) &&
                   strstr(settings, "RmProfilingAdminOnly: 1") && !is_administrator()
               ? explain_forbidden()
               : NULL;
}

#include "acompute/gpu_agent/schedule.h"

#include "acompute/agent/journal.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static char **all_names;
static size_t name_count;

bool schedule_read_names(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" COUNTERS_FILE, folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *name = NULL;
    for (size_t room = 0; getdelim(&name, &room, '\0', file) > 0; name = NULL, room = 0) {
        char **more = reallocarray(all_names, name_count + 1, sizeof *more);
        if (!more)
            break;
        all_names = more;
        all_names[name_count++] = name;
    }
    free(name);
    bool is_whole = feof(file);
    fclose(file);
    return is_whole;
}

// A name that this chip lacks costs only its own value.
static CUptiResult find_metrics(Schedule *schedule)
{
    if (!(schedule->names = calloc(name_count + 1, sizeof *schedule->names)))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < name_count; i++) {
        char base[NAME_MAX];
        snprintf(base, sizeof base, "%.*s", (int)strcspn(all_names[i], "."), all_names[i]);
        PARAMETERS(CUpti_Profiler_Host_GetMetricProperties_Params, query, schedule->host, base);
        if (cupti.ProfilerHostGetMetricProperties(&query) == CUPTI_SUCCESS)
            schedule->names[schedule->count++] = all_names[i];
    }
    return schedule->count ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_METRIC_NAME;
}

// CUPTI gives each addition passes of its own.
static CUptiResult add_round(Schedule *schedule)
{
    PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, adding, schedule->host, schedule->names,
               schedule->count);
    PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, schedule->host);
    CUptiResult result = cupti.ProfilerHostConfigAddMetrics(&adding);
    if (result || (result = cupti.ProfilerHostGetConfigImageSize(&size)))
        return result;
    free(schedule->bytes);
    if (!(schedule->bytes = malloc(schedule->size = size.configImageSize)))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, image, schedule->host, schedule->size,
               schedule->bytes);
    PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, counting, schedule->size,
               schedule->bytes);
    if (!(result = cupti.ProfilerHostGetConfigImage(&image)) &&
        !(result = cupti.ProfilerHostGetNumOfPasses(&counting)))
        schedule->length = counting.numOfPasses;
    return result;
}

CUptiResult schedule_make(Schedule *schedule, const char *chip, size_t least_length)
{
    PARAMETERS(CUpti_Profiler_Host_Initialize_Params, host, CUPTI_PROFILER_TYPE_RANGE_PROFILER,
               chip);
    CUptiResult result = cupti.ProfilerHostInitialize(&host);
    *schedule = (Schedule){host.pHostObject};
    if (result || (result = find_metrics(schedule)) || (result = add_round(schedule)))
        return result;
    size_t passes = schedule->length;
    if (!passes || passes > MOST_PASSES)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    for (size_t length = passes; passes > 1 && length < least_length && !result; length += passes)
        result = add_round(schedule);
    schedule->passes = result ? 0 : passes;
    return result;
}

CUptiResult schedule_record_values(const Schedule *schedule, uint64_t id, const uint8_t *image,
                                   size_t image_size)
{
    double *values = calloc(schedule->count, sizeof *values);
    PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, evaluation, schedule->host, image,
               image_size, 0, schedule->names, schedule->count, values);
    CUptiResult result =
        values ? cupti.ProfilerHostEvaluateToGpuValues(&evaluation) : CUPTI_ERROR_OUT_OF_MEMORY;
    Record record;
    if (!result && record_begin(&record, RECORD_COUNTERS)) {
        record_number(&record, id);
        record_number(&record, name_count);
        for (size_t i = 0, next = 0; i < name_count; i++) {
            bool is_known = next < schedule->count && schedule->names[next] == all_names[i];
            record_bytes(&record, &(double){is_known ? values[next++] : NAN}, sizeof(double));
        }
        control->lost_launches += !record_end(&record);
    }
    free(values);
    return result;
}

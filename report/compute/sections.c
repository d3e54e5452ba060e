#include "report/compute/sections.h"

#include "report/compute/near_names.h"

#include <string.h>

#define REGEX_PREFIX "regex:"

// A label is ncu's only where the metric is the one that ncu shows under it.

static const SectionItem speed_of_light[] = {
    {"Duration", HARDWARE_DURATION},
    {"Elapsed Cycles", HARDWARE_ELAPSED_CYCLES},
    {"SM Active Cycles", HARDWARE_SM_ACTIVE_CYCLES},
    {"SM Frequency", HARDWARE_SM_FREQUENCY},
    {"DRAM Frequency", HARDWARE_DRAM_FREQUENCY},
    {"Compute (SM) Throughput", HARDWARE_SM_THROUGHPUT},
    {"Memory Throughput", HARDWARE_MEMORY_THROUGHPUT},
    {"L1/TEX Cache Throughput", HARDWARE_L1_THROUGHPUT},
    {"L2 Cache Throughput", HARDWARE_L2_THROUGHPUT},
    {"DRAM Throughput", HARDWARE_DRAM_THROUGHPUT},
    {0},
};

static const SectionItem roofline[] = {
    {"FP16 Operations", METRIC_FLOPS_FP16},
    {"FP32 Operations", METRIC_FLOPS_FP32},
    {"FP64 Operations", METRIC_FLOPS_FP64},
    {"Tensor Operations", METRIC_TENSOR_OPS},
    {"SASS FP16 Operations", HARDWARE_FLOPS_FP16, true},
    {"SASS FP32 Operations", HARDWARE_FLOPS_FP32, true},
    {"SASS FP64 Operations", HARDWARE_FLOPS_FP64, true},
    {"SASS Tensor Operations", HARDWARE_TENSOR_OPS, true},
    {"DRAM Read", HARDWARE_DRAM_READ, true},
    {"DRAM Written", HARDWARE_DRAM_WRITTEN, true},
    {"Footprint Read", METRIC_FOOTPRINT_READ},
    {"Footprint Written", METRIC_FOOTPRINT_WRITTEN},
    {"Peak FP32 Rate", METRIC_PEAK_FP32},
    {"Peak DRAM Bandwidth", METRIC_PEAK_DRAM},
    {0},
};

static const SectionItem compute[] = {
    {"Executed PTX Instructions", METRIC_INSTRUCTIONS},
    {"Avg. Active Threads Per PTX Instruction", METRIC_LANES_PER_INSTRUCTION},
    {"Divergent PTX Branches", METRIC_DIVERGENT_BRANCHES},
    {"Executed Ipc Active", HARDWARE_IPC},
    {"Issue Slots Busy", HARDWARE_ISSUE_BUSY},
    {"SM Busy", HARDWARE_SM_BUSY},
    {"Executed Ipc Elapsed", HARDWARE_IPC_ELAPSED, true},
    {"Issued Ipc Active", HARDWARE_ISSUED_IPC, true},
    {"ALU Pipe Busy", HARDWARE_ALU_BUSY, true},
    {"FMA Pipe Busy", HARDWARE_FLOAT_BUSY, true},
    {"FP64 Pipe Busy", HARDWARE_FP64_BUSY, true},
    {"Tensor Pipe Busy", HARDWARE_TENSOR_BUSY, true},
    {0},
};

static const SectionItem memory[] = {
    {"Global Sectors", METRIC_GLOBAL_SECTORS},
    {"Ideal Global Sectors", METRIC_GLOBAL_IDEAL},
    {"Sectors Per Global Load", METRIC_LD_SECTORS_PER_REQUEST},
    {"Sectors Per Global Store", METRIC_ST_SECTORS_PER_REQUEST},
    {"Shared Wavefronts", METRIC_SHARED_WAVEFRONTS},
    {"Shared Bank Conflicts", METRIC_SHARED_CONFLICTS},
    {"Memory Throughput", HARDWARE_DRAM_RATE},
    {"Mem Busy", HARDWARE_MEMORY_BUSY},
    {"Max Bandwidth", HARDWARE_MAX_BANDWIDTH},
    {"L1/TEX Hit Rate", HARDWARE_L1_HIT_RATE},
    {"L2 Hit Rate", HARDWARE_L2_HIT_RATE},
    {"Mem Pipes Busy", HARDWARE_MEMORY_PIPES, true},
    {"L2 Persisting Size", HARDWARE_PERSISTING_L2, true},
    {0},
};

static const SectionItem launch_stats[] = {
    {"Block Size", METRIC_BLOCK_SIZE},
    {"Grid Size", METRIC_GRID_SIZE},
    {"Threads", METRIC_THREADS},
    {"Registers Per Thread", METRIC_REGISTERS},
    {"Spilled Per Thread", METRIC_SPILLED},
    {"Static Shared Memory Per Block", METRIC_STATIC_SHARED},
    {"Dynamic Shared Memory Per Block", METRIC_DYNAMIC_SHARED},
    {"Driver Shared Memory Per Block", METRIC_DRIVER_SHARED},
    {"# SMs", METRIC_SM_COUNT},
    {"Waves Per SM", METRIC_WAVES},
    {"Cluster Size", HARDWARE_CLUSTER_SIZE, true},
    {"Cluster Scheduling Policy", HARDWARE_CLUSTER_POLICY, true},
    {"Stack Size", HARDWARE_STACK_SIZE, true},
    {"# TPCs", HARDWARE_TPC_COUNT, true},
    {0},
};

static const SectionItem occupancy[] = {
    {"Block Limit SM", METRIC_LIMIT_BLOCKS},
    {"Block Limit Registers", METRIC_LIMIT_REGISTERS},
    {"Block Limit Shared Mem", METRIC_LIMIT_SHARED},
    {"Block Limit Warps", METRIC_LIMIT_WARPS},
    {"Block Limit Barriers", METRIC_LIMIT_BARRIERS},
    {"Theoretical Active Warps per SM", METRIC_RESIDENT_WARPS},
    {"Theoretical Occupancy", METRIC_OCCUPANCY},
    {"Achieved Occupancy", HARDWARE_ACHIEVED_OCCUPANCY},
    {"Achieved Active Warps Per SM", HARDWARE_ACHIEVED_WARPS},
    {"Max Cluster Size", HARDWARE_LARGEST_CLUSTER, true},
    {"Max Active Clusters", HARDWARE_RESIDENT_CLUSTERS, true},
    {0},
};

static const SectionItem memory_tables[] = {
    {"Global Load Requests", METRIC_GLOBAL_LD_REQUESTS},
    {"Global Load Sectors", METRIC_GLOBAL_LD_SECTORS},
    {"Ideal Global Load Sectors", METRIC_GLOBAL_LD_IDEAL},
    {"Global Store Requests", METRIC_GLOBAL_ST_REQUESTS},
    {"Global Store Sectors", METRIC_GLOBAL_ST_SECTORS},
    {"Ideal Global Store Sectors", METRIC_GLOBAL_ST_IDEAL},
    {"Global Atomic Requests", METRIC_GLOBAL_ATOM_REQUESTS},
    {"Global Atomic Sectors", METRIC_GLOBAL_ATOM_SECTORS},
    {"Global Reduction Requests", METRIC_GLOBAL_RED_REQUESTS},
    {"Global Reduction Sectors", METRIC_GLOBAL_RED_SECTORS},
    {"Local Load Requests", METRIC_LOCAL_LD_REQUESTS},
    {"Local Load Sectors", METRIC_LOCAL_LD_SECTORS},
    {"Local Store Requests", METRIC_LOCAL_ST_REQUESTS},
    {"Local Store Sectors", METRIC_LOCAL_ST_SECTORS},
    {"Shared Load Requests", METRIC_SHARED_LD_REQUESTS},
    {"Shared Load Wavefronts", METRIC_SHARED_LD_WAVEFRONTS},
    {"Shared Load Bank Conflicts", METRIC_SHARED_LD_CONFLICTS},
    {"Shared Store Requests", METRIC_SHARED_ST_REQUESTS},
    {"Shared Store Wavefronts", METRIC_SHARED_ST_WAVEFRONTS},
    {"Shared Store Bank Conflicts", METRIC_SHARED_ST_CONFLICTS},
    {"Shared Atomic Requests", METRIC_SHARED_ATOM_REQUESTS},
    {"Shared Atomic Wavefronts", METRIC_SHARED_ATOM_WAVEFRONTS},
    {"Shared Atomic Bank Conflicts", METRIC_SHARED_ATOM_CONFLICTS},
    {"Async Copy Requests", METRIC_SHARED_COPY_REQUESTS},
    {"Async Copy Wavefronts", METRIC_SHARED_COPY_WAVEFRONTS},
    {"Async Copy Bank Conflicts", METRIC_SHARED_COPY_CONFLICTS},
    {"L2 Sectors Read", HARDWARE_L2_SECTORS_READ, true},
    {"L2 Sectors Written", HARDWARE_L2_SECTORS_WRITTEN, true},
    {"L2 Compression Success Rate", HARDWARE_COMPRESSION_SUCCESS, true},
    {"L2 Compression Ratio", HARDWARE_COMPRESSION_RATIO, true},
    {"DRAM Sectors Read", HARDWARE_DRAM_SECTORS_READ, true},
    {"DRAM Sectors Written", HARDWARE_DRAM_SECTORS_WRITTEN, true},
    {0},
};

static const SectionItem scheduler[] = {
    {"One or More Eligible", HARDWARE_ISSUE_ACTIVE},
    {"Active Warps Per Scheduler", HARDWARE_SCHEDULER_WARPS},
    {"Eligible Warps Per Scheduler", HARDWARE_ELIGIBLE_WARPS},
    {"Issued Warp Per Scheduler", HARDWARE_ISSUED_WARPS, true},
    {"No Eligible", HARDWARE_NO_ELIGIBLE, true},
    {0},
};

static const SectionItem warp_state[] = {
    {"Avg. Active Threads Per PTX Instruction", METRIC_LANES_PER_INSTRUCTION},
    {"Avg. Active Threads Per Warp", HARDWARE_ACTIVE_LANES},
    {"Warp Cycles Per Issued Instruction", HARDWARE_WARP_LATENCY},
    {"Warp Cycles Per Executed Instruction", HARDWARE_EXECUTED_LATENCY, true},
    {"Avg. Not Predicated Off Threads Per Warp", HARDWARE_LANES_ON, true},
#define STALL_ITEM(X, id, word, sampled, label, doing) {"Stall " label, HARDWARE_STALL_##id, true},
    STALL_REASONS(STALL_ITEM, ){0},
};

static const SectionItem instructions[] = {
    {"Executed PTX Instructions", METRIC_INSTRUCTIONS},
    {"Executed PTX Thread Instructions", METRIC_THREAD_INSTRUCTIONS},
    {"PTX FP16", METRIC_CLASS_FP16},
    {"PTX FP32", METRIC_CLASS_FP32},
    {"PTX FP64", METRIC_CLASS_FP64},
    {"PTX Tensor", METRIC_CLASS_TENSOR},
    {"PTX Integer", METRIC_CLASS_INTEGER},
    {"PTX Conversion", METRIC_CLASS_CONVERSION},
    {"PTX Move", METRIC_CLASS_MOVE},
    {"PTX Memory", METRIC_CLASS_MEMORY},
    {"PTX Control", METRIC_CLASS_CONTROL},
    {"PTX Warp", METRIC_CLASS_WARP},
    {"PTX Synchronization", METRIC_CLASS_SYNC},
    {"Executed Instructions", HARDWARE_INSTRUCTIONS},
    {"Issued Instructions", HARDWARE_ISSUED},
    {"Avg. Executed Instructions Per Scheduler", HARDWARE_SCHEDULER_EXECUTED, true},
    {"Avg. Issued Instructions Per Scheduler", HARDWARE_SCHEDULER_ISSUED, true},
    {"ALU Pipe Instructions", HARDWARE_PIPE_ALU, true},
    {"FMA Pipe Instructions", HARDWARE_PIPE_FMA, true},
    {"FP64 Pipe Instructions", HARDWARE_PIPE_FP64, true},
    {"XU Pipe Instructions", HARDWARE_PIPE_XU, true},
    {"LSU Pipe Instructions", HARDWARE_PIPE_LSU, true},
    {"TEX Pipe Instructions", HARDWARE_PIPE_TEX, true},
    {"Uniform Pipe Instructions", HARDWARE_PIPE_UNIFORM, true},
    {0},
};

static const SectionItem source[] = {
    {"PTX Branches", METRIC_BRANCHES},
    {"Divergent PTX Branches", METRIC_DIVERGENT_BRANCHES},
    {"PTX Branch Efficiency", METRIC_BRANCH_EFFICIENCY},
    {"Global Sectors", METRIC_GLOBAL_SECTORS},
    {"Ideal Global Sectors", METRIC_GLOBAL_IDEAL},
    {"Shared Wavefronts", METRIC_SHARED_WAVEFRONTS},
    {"Ideal Shared Wavefronts", METRIC_SHARED_IDEAL},
    {"Branch Instructions", HARDWARE_BRANCHES},
    {"Branch Efficiency", HARDWARE_BRANCH_EFFICIENCY},
    {"Branch Instructions Ratio", HARDWARE_BRANCH_SHARE, true},
    {"Avg. Divergent Branches", HARDWARE_AVERAGE_DIVERGENT, true},
    {"Stall Samples", HARDWARE_SAMPLES, true},
    {"Sampling Interval", HARDWARE_SAMPLE_PERIOD, true},
    {"Dropped Samples", HARDWARE_DROPPED_SAMPLES, true},
    {0},
};

static const SectionItem memory_chart[] = {
    {"Global To Threads", METRIC_GLOBAL_LD_BYTES},
    {"Threads To Global", METRIC_GLOBAL_ST_BYTES},
    {"Global Atomics", METRIC_GLOBAL_ATOM_BYTES},
    {"Global Reductions", METRIC_GLOBAL_RED_BYTES},
    {"Bulk Copies", METRIC_BULK_BYTES},
    {"Async Copies", METRIC_SHARED_COPY_BYTES},
    {"Shared To Threads", METRIC_SHARED_LD_BYTES},
    {"Threads To Shared", METRIC_SHARED_ST_BYTES},
    {"Local To Threads", METRIC_LOCAL_LD_BYTES},
    {"Threads To Local", METRIC_LOCAL_ST_BYTES},
    {"Local To Threads", HARDWARE_LOCAL_LD_BYTES, true},
    {"Threads To Local", HARDWARE_LOCAL_ST_BYTES, true},
    {"L2 To L1", HARDWARE_L2_TO_L1, true},
    {"L1 To L2", HARDWARE_L1_TO_L2, true},
    {"L2 Traffic", HARDWARE_L2_BYTES},
    {"DRAM To L2", HARDWARE_DRAM_READ},
    {"L2 To DRAM", HARDWARE_DRAM_WRITTEN},
    {0},
};

const Section sections[SECTION_COUNT] = {
    [SECTION_SPEED_OF_LIGHT] = {"SpeedOfLight", "GPU Speed Of Light Throughput", SET_DEFAULT,
                                speed_of_light},
    [SECTION_ROOFLINE] = {"SpeedOfLight_RooflineChart", "GPU Speed Of Light Roofline Chart",
                          SET_DEFAULT, roofline},
    [SECTION_COMPUTE] = {"ComputeWorkloadAnalysis", "Compute Workload Analysis", SET_DEFAULT,
                         compute},
    [SECTION_MEMORY] = {"MemoryWorkloadAnalysis", "Memory Workload Analysis", SET_DEFAULT, memory},
    [SECTION_LAUNCH] = {"LaunchStats", "Launch Statistics", SET_DEFAULT, launch_stats},
    [SECTION_OCCUPANCY] = {"Occupancy", "Occupancy", SET_DEFAULT, occupancy},
    [SECTION_MEMORY_TABLES] = {"MemoryWorkloadAnalysis_Tables", "Memory Workload Analysis Tables",
                               SET_DETAILED, memory_tables},
    [SECTION_SCHEDULER] = {"SchedulerStats", "Scheduler Statistics", SET_DETAILED, scheduler},
    [SECTION_WARP_STATE] = {"WarpStateStats", "Warp State Statistics", SET_DETAILED, warp_state},
    [SECTION_INSTRUCTIONS] = {"InstructionStats", "Instruction Statistics", SET_DETAILED,
                              instructions},
    [SECTION_SOURCE] = {"SourceCounters", "Source Counters", SET_DETAILED, source},
    [SECTION_MEMORY_CHART] = {"MemoryWorkloadAnalysis_Chart", "Memory Workload Analysis Chart",
                              SET_FULL, memory_chart},
};

const char *const set_names[SET_COUNT] = {"default", "detailed", "full"};

bool section_item_is_for(const SectionItem *item, bool is_gpu)
{
    if (!is_gpu)
        return !item->is_for_gpus;
    return !g_str_has_prefix(known_metrics[item->metric].name, "ptx__") &&
           metric_counterpart(item->metric) == NO_METRIC && item->metric != METRIC_BULK_BYTES;
}

bool section_item_applies(const SectionItem *item, const Launch *launch)
{
    return section_item_is_for(item, launch_is_from_gpu(launch));
}

SectionMask sections_of_set(SectionSet set)
{
    SectionMask mask = 0;
    for (SectionId id = 0; id < SECTION_COUNT; id++)
        mask |= sections[id].set <= set ? SECTION_BIT(id) : 0;
    return mask;
}

bool sections_choose_set(SectionMask *mask, const char *word, GError **error)
{
    // ncu's names.
    bool is_default = g_str_equal(word, "basic") || g_str_equal(word, "roofline");
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (SectionSet set = 0; set < SET_COUNT; set++) {
        if (is_default || g_str_equal(word, set_names[set])) {
            *mask |= sections_of_set(set);
            return true;
        }
        g_ptr_array_add(names, (char *)set_names[set]);
    }
    g_autofree char *hint = near_names_hint(word, names);
    return fail_usage(error, "unknown set '%s'.%s See 'acu --list-sets'", word, hint);
}

bool sections_choose(SectionMask *mask, const char *word, GError **error)
{
    g_autoptr(GRegex) regex = NULL;
    if (g_str_has_prefix(word, REGEX_PREFIX)) {
        g_autoptr(GError) cause = NULL;
        regex = g_regex_new(word + strlen(REGEX_PREFIX), G_REGEX_RAW, 0, &cause);
        if (!regex)
            return fail_usage(error, "%s", cause->message);
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    SectionMask matches = 0;
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        const char *name = sections[id].identifier;
        if (regex ? g_regex_match(regex, name, 0, NULL) : g_str_equal(word, name))
            matches |= SECTION_BIT(id);
        g_ptr_array_add(names, (char *)name);
    }
    *mask |= matches;
    if (matches)
        return true;
    g_autofree char *hint = near_names_hint(word, names);
    return fail_usage(error, "unknown section '%s'.%s See 'acu --list-sections'", word, hint);
}

char *sections_join(SectionMask mask, const char *separator)
{
    GString *text = g_string_new(NULL);
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        if (mask & SECTION_BIT(id))
            g_string_append_printf(text, "%s%s", text->len ? separator : "",
                                   sections[id].identifier);
    }
    return g_string_free(text, FALSE);
}

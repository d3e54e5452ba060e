// Every stats report, with its columns.
#include "report/stats/output.h"

// clang-format off
#define COLUMNS(...) (const StatsColumn[]){__VA_ARGS__, {NULL}}

#define STATISTICS(prefix, unit, scale) \
    {prefix "Avg" unit, FIELD_MEAN, scale}, {prefix "Med" unit, FIELD_MEDIAN, scale}, \
    {prefix "Min" unit, FIELD_MIN, scale}, {prefix "Max" unit, FIELD_MAX, scale}, \
    {prefix "StdDev" unit, FIELD_DEVIATION, scale}
#define TIMES(count, scale) \
    {"Time (%)", FIELD_PERCENT}, {"Total Time (ns)", FIELD_TOTAL}, {count, FIELD_COUNT}, \
    STATISTICS("", " (ns)", scale)
#define SIZES(unit, scale) \
    {"Total" unit, FIELD_TOTAL, scale}, {"Count", FIELD_COUNT}, STATISTICS("", unit, scale), \
    {"Operation", FIELD_NAME}
#define SPAN {"Start (ns)", FIELD_START}, {"Duration (ns)", FIELD_DURATION}
#define SHAPE {"GridXYZ", FIELD_GRID}, {"BlockXYZ", FIELD_BLOCK}
#define THREAD {"PID", FIELD_PID}, {"TID", FIELD_TID}
#define STYLE {"Style", FIELD_CATEGORY}
#define STREAM {"Device ID", FIELD_GPU}, {"Context ID", FIELD_CONTEXT}, {"Stream ID", FIELD_STREAM}
#define NESTING \
    {"Lvl", FIELD_LEVEL}, {"NumChild", FIELD_CHILD_COUNT}, {"RangeId", FIELD_RANGE_ID}, \
    {"ParentId", FIELD_PARENT_ID}, {"RangeStack", FIELD_STACK}
#define CALL \
    {"Start (ns)", FIELD_CALL_START}, {"Duration (ns)", FIELD_CALL_DURATION}, \
    {"Name", FIELD_CALL_NAME}
#define CALLER {"CorrID", FIELD_CORRELATION}, {"Pid", FIELD_PID}, {"Tid", FIELD_TID}
#define WORK(size, rate, scale) \
    SPAN, {"CorrId", FIELD_CORRELATION}, \
    {"GrdX", FIELD_GRID_X}, {"GrdY", FIELD_GRID_Y}, {"GrdZ", FIELD_GRID_Z}, \
    {"BlkX", FIELD_BLOCK_X}, {"BlkY", FIELD_BLOCK_Y}, {"BlkZ", FIELD_BLOCK_Z}, \
    {"Reg/Trd", FIELD_REGISTERS}, {"StcSMem" size, FIELD_STATIC_SHARED, scale}, \
    {"DymSMem" size, FIELD_DYNAMIC_SHARED, scale}, {"Bytes" size, FIELD_BYTES, scale}, \
    {"Throughput" rate, FIELD_THROUGHPUT, scale}, {"SrcMemKd", FIELD_SOURCE_MEMORY}, \
    {"DstMemKd", FIELD_DESTINATION_MEMORY}, {"Device", FIELD_GPU_NAME}, {"Ctx", FIELD_CONTEXT}
#define RANGE_KERNELS(api, scale) \
    {api " Range", FIELD_RANGE}, STYLE, THREAD, {api " Inst", FIELD_RANGE_COUNT}, \
    {"Kern Inst", FIELD_COUNT}, {"Total Time (ns)", FIELD_TOTAL}, STATISTICS("", " (ns)", scale), \
    {"Kernel Name", FIELD_NAME}
#define PROJECTION \
    {"Name", FIELD_RANGE}, {"Projected Start (ns)", FIELD_PROJECTED_START}, \
    {"Projected Duration (ns)", FIELD_PROJECTED_DURATION}
#define PROJECTED_RANGE(device) \
    {"Orig Start (ns)", FIELD_START}, {"Orig Duration (ns)", FIELD_DURATION}, STYLE, THREAD, \
    {"Num" device "Ops", FIELD_WORK_COUNT}, NESTING
#define PROJECTIONS(device, unit, scale) \
    {"Total Proj Time" unit, FIELD_TOTAL}, {"Total Range Time" unit, FIELD_RANGE_TIME}, \
    {"Range Instances", FIELD_COUNT}, STATISTICS("Proj ", unit, scale), \
    {"Total " device " Ops", FIELD_WORK_COUNT}, {"Avg " device " Ops", FIELD_MEAN_WORK_COUNT}, \
    {"Avg Range Lvl", FIELD_LEVEL}, {"Avg Num Child", FIELD_CHILD_COUNT}
#define FUNCTIONS(home) \
    {"Self (%)", FIELD_OWN_PERCENT}, {"Self Time (ns)", FIELD_OWN_TIME}, \
    {"Self Samples", FIELD_OWN_COUNT}, {"Total (%)", FIELD_PERCENT}, \
    {"Total Time (ns)", FIELD_TOTAL}, {"Total Samples", FIELD_COUNT}, {"Name", FIELD_NAME}, \
    {home, FIELD_HOME}
#define LINES(count) \
    {"Time (%)", FIELD_PERCENT}, {"Total Time (ns)", FIELD_TOTAL}, {count, FIELD_COUNT}, \
    {"Threads", FIELD_THREAD_COUNT}, {"Top PID", FIELD_PID}, {"Top TID", FIELD_TID}, \
    {"Top (%)", FIELD_OWN_PERCENT}
#define GIL_TIMES \
    {"Holds GIL (ns)", FIELD_GIL_HELD}, {"Waits for GIL (ns)", FIELD_GIL_AWAITED}, \
    {"Runs without GIL (ns)", FIELD_GIL_RELEASED_RUNNING}, \
    {"Sleeps (ns)", FIELD_GIL_RELEASED_ASLEEP}, {"Samples", FIELD_COUNT}
#define HEAP {"PID", FIELD_PID}, {"Device ID", FIELD_GPU}, {"Heap", FIELD_CATEGORY}
#define HOLDERS(heading) \
    HEAP, {"Peak (%)", FIELD_PERCENT}, {"Held (bytes)", FIELD_TOTAL}, \
    {"Allocations", FIELD_COUNT}, {"Max (bytes)", FIELD_MAX}, {heading, FIELD_NAME}

static const StatsColumn call_site_columns[] = {
    {"Time (%)", FIELD_PERCENT}, {"Total Time (ns)", FIELD_TOTAL}, {"Num Calls", FIELD_COUNT},
    {"Max (ns)", FIELD_MAX}, {"Name", FIELD_NAME}, {"Stack", FIELD_RANGE}, {NULL},
};

static const StatsColumn launch_columns[] = {
    {"API Start (ns)", FIELD_CALL_START}, {"API Dur (ns)", FIELD_CALL_DURATION},
    {"Queue Start (ns)", FIELD_QUEUE_START}, {"Queue Dur (ns)", FIELD_QUEUE_DURATION},
    {"Kernel Start (ns)", FIELD_START}, {"Kernel Dur (ns)", FIELD_DURATION},
    {"Total Dur (ns)", FIELD_TOTAL}, THREAD, {"DevId", FIELD_GPU},
    {"API Function", FIELD_CALL_NAME}, SHAPE, {"Kernel Name", FIELD_NAME}, {NULL},
};

static const StatsColumn push_pop_columns[] = {
    {"Start (ns)", FIELD_START}, {"End (ns)", FIELD_END}, {"Duration (ns)", FIELD_DURATION},
    {"DurChild (ns)", FIELD_CHILD_TIME}, {"DurNonChild (ns)", FIELD_OWN_TIME},
    {"Name", FIELD_RANGE}, THREAD, NESTING, {"NameTree", FIELD_NAME_TREE}, {NULL},
};

const StatsReport stats_reports[] = {
    {"hggc_api_sum", "HGGC API Summary", DIALECT_PPU, fill_call_summary,
     COLUMNS(TIMES("Num Calls", SCALE_WHOLE), {"Name", FIELD_NAME})},
    {"hggc_api_trace", "HGGC API Trace", DIALECT_PPU, fill_call_trace,
     COLUMNS(CALL, CALLER, {"Thread Name", FIELD_THREAD_NAME})},
    {"hggc_kern_exec_trace", "HGGC Kernel Launch & Exec Time Trace", DIALECT_PPU, fill_launch_trace,
     launch_columns},
    {"hggc_ppu_kern_sum", "HGGC PPU Kernel Summary", DIALECT_PPU, fill_kernel_summary,
     COLUMNS(TIMES("Instances", SCALE_WHOLE), {"Name", FIELD_NAME})},
    {"hggc_ppu_kern_gb_sum", "HGGC PPU Kernel/Grid/Block Summary", DIALECT_PPU,
     fill_kernel_shape_summary,
     COLUMNS(TIMES("Instances", SCALE_WHOLE), SHAPE, {"Name", FIELD_NAME})},
    {"hggc_ppu_kern_gb_trace", "HGGC PPU Kernel/Grid/Block Trace", DIALECT_PPU, fill_kernel_trace,
     COLUMNS(SPAN, {"PID", FIELD_PID}, STREAM, SHAPE, {"Name", FIELD_NAME})},
    {"hggc_ppu_mem_size_sum", "HGGC PPU MemOps Summary (by Size)", DIALECT_PPU,
     fill_memory_size_summary, COLUMNS(SIZES(" (bytes)", SCALE_WHOLE))},
    {"hggc_ppu_mem_time_sum", "HGGC PPU MemOps Summary (by Time)", DIALECT_PPU,
     fill_memory_time_summary, COLUMNS(TIMES("Count", SCALE_WHOLE), {"Operation", FIELD_NAME})},
    {"hggc_ppu_trace", "HGGC PPU Trace", DIALECT_PPU, fill_work_trace,
     COLUMNS(WORK(" (bytes)", " (B/s)", SCALE_WHOLE), {"Strm", FIELD_STREAM},
             {"Name", FIELD_NAME})},
    {"hgtx_sum", "HGTX Range Summary", DIALECT_PPU, fill_range_summary,
     COLUMNS(TIMES("Instances", SCALE_WHOLE), STYLE, {"Range", FIELD_NAME})},
    {"hgtx_kern_sum", "HGTX Range Kernel Summary", DIALECT_PPU, fill_range_kernel_summary,
     COLUMNS(RANGE_KERNELS("HGTX", SCALE_WHOLE))},
    {"hgtx_kern_trace", "HGTX Range Kernel Trace", DIALECT_PPU, fill_range_kernel_trace,
     COLUMNS({"Range Name", FIELD_RANGE}, STYLE, THREAD, STREAM, {"HGTX Range ID", FIELD_RANGE_ID},
             {"Kernel Exec ID", FIELD_KERNEL_NUMBER}, {"Kernel Start (ns)", FIELD_START},
             {"Kernel Duration (ns)", FIELD_DURATION}, {"API Start (ns)", FIELD_CALL_START},
             {"API Duration (ns)", FIELD_CALL_DURATION}, SHAPE,
             {"Correlation ID", FIELD_CORRELATION}, {"Graph ID", FIELD_GRAPH},
             {"Graph Node ID", FIELD_GRAPH_NODE}, {"Kernel Name", FIELD_NAME},
             {"Mangled Name", FIELD_MANGLED_NAME})},
    {"hgtx_ppu_proj_sum", "HGTX PPU Projection Summary", DIALECT_PPU, fill_projection_summary,
     COLUMNS({"Range", FIELD_NAME}, STYLE, {"In-Use", FIELD_PERCENT},
             {"Proj Active Time", FIELD_ACTIVE_TIME}, PROJECTIONS("PPU", "", SCALE_WHOLE))},
    {"hgtx_ppu_proj_trace", "HGTX PPU Projection Trace", DIALECT_PPU, fill_projection_trace,
     COLUMNS(PROJECTION, {"PPU Active Time (ns)", FIELD_ACTIVE_TIME}, PROJECTED_RANGE("PPU"))},
    {"hgtx_pushpop_trace", "HGTX Push/Pop Range Trace", DIALECT_PPU, fill_push_pop_trace,
     push_pop_columns},
    {"ppu_device_attribute", "PPU Device Attributes", DIALECT_PPU, fill_gpu_attributes,
     COLUMNS({"Device ID", FIELD_GPU}, {"Device Name", FIELD_GPU_NAME}, {"PCI Bus ID", FIELD_BUS},
             {"Host Name", FIELD_HOST}, {"UUID", FIELD_UUID},
             {"Compute Capability Major", FIELD_MAJOR}, {"Compute Capability Minor", FIELD_MINOR},
             {"CE Number", FIELD_COPY_ENGINES}, {"CU Number", FIELD_PROCESSORS},
             {"Total Memory (bytes)", FIELD_BYTES}, {"CU Clock (Hz)", FIELD_CLOCK},
             {"Memory Clock (Hz)", FIELD_MEMORY_CLOCK})},

    {"cuda_api_sum", "CUDA API Summary", DIALECT_NVIDIA, fill_call_summary,
     COLUMNS(TIMES("Num Calls", SCALE_NONE), {"Name", FIELD_NAME})},
    {"cuda_api_trace", "CUDA API Trace", DIALECT_NVIDIA, fill_call_trace,
     COLUMNS(CALL, {"Result", FIELD_RESULT}, CALLER, {"T-Pri", FIELD_THREAD_PRIORITY},
             {"Thread Name", FIELD_THREAD_NAME})},
    {"cuda_kern_exec_trace", "CUDA Kernel Launch & Exec Time Trace", DIALECT_NVIDIA,
     fill_launch_trace, launch_columns},
    {"cuda_gpu_kern_sum", "CUDA GPU Kernel Summary", DIALECT_NVIDIA, fill_kernel_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), {"Name", FIELD_NAME})},
    {"cuda_gpu_kern_gb_sum", "CUDA GPU Kernel/Grid/Block Summary", DIALECT_NVIDIA,
     fill_kernel_shape_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), SHAPE, {"Name", FIELD_NAME})},
    {"cuda_gpu_mem_size_sum", "CUDA GPU MemOps Summary (by Size)", DIALECT_NVIDIA,
     fill_memory_size_summary, COLUMNS(SIZES(" (MB)", SCALE_MEGA))},
    {"cuda_gpu_mem_time_sum", "CUDA GPU MemOps Summary (by Time)", DIALECT_NVIDIA,
     fill_memory_time_summary, COLUMNS(TIMES("Count", SCALE_NONE), {"Operation", FIELD_NAME})},
    {"cuda_gpu_sum", "CUDA GPU Summary (Kernels/MemOps)", DIALECT_NVIDIA, fill_work_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), {"Category", FIELD_CATEGORY},
             {"Operation", FIELD_NAME})},
    {"cuda_gpu_trace", "CUDA GPU Trace", DIALECT_NVIDIA, fill_work_trace,
     COLUMNS(WORK(" (MB)", " (MB/s)", SCALE_MEGA), {"GreenCtx", FIELD_GREEN_CONTEXT},
             {"Strm", FIELD_STREAM}, {"Name", FIELD_NAME})},
    {"nvtx_sum", "NVTX Range Summary", DIALECT_NVIDIA, fill_range_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), STYLE, {"Range", FIELD_NAME})},
    {"nvtx_pushpop_sum", "NVTX Push/Pop Range Summary", DIALECT_NVIDIA, fill_push_pop_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), {"Range", FIELD_NAME})},
    {"nvtx_startend_sum", "NVTX Start/End Range Summary", DIALECT_NVIDIA, fill_start_end_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), {"Range", FIELD_NAME})},
    {"nvtx_kern_sum", "NVTX Range Kernel Summary", DIALECT_NVIDIA, fill_range_kernel_summary,
     COLUMNS(RANGE_KERNELS("NVTX", SCALE_NONE))},
    {"nvtx_gpu_proj_sum", "NVTX GPU Projection Summary", DIALECT_NVIDIA, fill_projection_summary,
     COLUMNS({"Range", FIELD_NAME}, STYLE, PROJECTIONS("GPU", " (ns)", SCALE_NONE))},
    {"nvtx_gpu_proj_trace", "NVTX GPU Projection Trace", DIALECT_NVIDIA, fill_projection_trace,
     COLUMNS(PROJECTION, PROJECTED_RANGE("GPU"))},
    {"nvtx_pushpop_trace", "NVTX Push/Pop Range Trace", DIALECT_NVIDIA, fill_push_pop_trace,
     push_pop_columns},
    {"osrt_sum", "OS Runtime Summary", DIALECT_NVIDIA, fill_os_call_summary,
     COLUMNS(TIMES("Num Calls", SCALE_NONE), {"Name", FIELD_NAME})},

    {"range_kern_sum", "Kernels by Range, with Inferred and Graph Links", DIALECT_NVIDIA,
     fill_linked_kernel_summary,
     COLUMNS({"Range", FIELD_RANGE}, {"Link", FIELD_CATEGORY}, {"Instances", FIELD_COUNT},
             {"Total Time (ns)", FIELD_TOTAL}, STATISTICS("", " (ns)", SCALE_NONE),
             {"Kernel Name", FIELD_NAME})},
    {"cpu_func_sum", "CPU Samples by Function", DIALECT_NVIDIA, fill_cpu_function_summary,
     COLUMNS(FUNCTIONS("Module"))},
    {"python_func_sum", "Python Samples by Function", DIALECT_NVIDIA, fill_python_function_summary,
     COLUMNS(FUNCTIONS("Source"))},
    {"python_gil_sum", "Python's GIL by Thread", DIALECT_NVIDIA, fill_gil_thread_summary,
     COLUMNS(GIL_TIMES, THREAD, {"Starts in", FIELD_NAME}, {"Source", FIELD_HOME})},
    {"python_gil_func_sum", "Python's GIL by Function", DIALECT_NVIDIA, fill_gil_function_summary,
     COLUMNS(GIL_TIMES, {"Name", FIELD_NAME}, {"Source", FIELD_HOME})},
    {"pytorch_autograd_sum", "PyTorch Backward Nodes by Forward Operator", DIALECT_NVIDIA,
     fill_autograd_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), {"Forward Time (ns)", FIELD_FORWARD_TIME},
             {"Backward", FIELD_NAME}, {"Forward", FIELD_RANGE})},
    {"pytorch_autograd_trace", "PyTorch Backward Node Trace", DIALECT_NVIDIA, fill_autograd_trace,
     COLUMNS(SPAN, THREAD, {"Sequence", FIELD_CORRELATION},
             {"Forward Start (ns)", FIELD_FORWARD_START},
             {"Forward Duration (ns)", FIELD_FORWARD_TIME}, {"Forward TID", FIELD_FORWARD_TID},
             {"Backward", FIELD_NAME}, {"Forward", FIELD_RANGE})},
    {"library_api_sum", "cuBLAS, cuDNN and NCCL Calls", DIALECT_NVIDIA, fill_library_call_summary,
     COLUMNS(TIMES("Num Calls", SCALE_NONE), {"GPU Time (ns)", FIELD_ACTIVE_TIME},
             {"GPU Ops", FIELD_WORK_COUNT}, {"Library", FIELD_CATEGORY}, {"Name", FIELD_NAME})},
    {"library_kern_sum", "Kernels by cuBLAS, cuDNN or NCCL Call", DIALECT_NVIDIA,
     fill_library_kernel_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), {"Call", FIELD_RANGE}, {"Kernel Name", FIELD_NAME})},
    {"collective_sum", "Collectives by Communicator and Size", DIALECT_NVIDIA,
     fill_collective_summary,
     COLUMNS(TIMES("Instances", SCALE_NONE), {"Bus Bandwidth (GB/s)", FIELD_THROUGHPUT},
             {"Size (bytes)", FIELD_BYTES}, {"Type", FIELD_CATEGORY}, {"Ranks", FIELD_RANK_COUNT},
             {"Communicator", FIELD_COMMUNICATOR}, {"Operation", FIELD_NAME})},
    {"collective_trace", "Collective Trace", DIALECT_NVIDIA, fill_collective_trace,
     COLUMNS({"API Start (ns)", FIELD_CALL_START}, {"GPU Start (ns)", FIELD_START},
             {"GPU Duration (ns)", FIELD_DURATION}, THREAD, {"Device ID", FIELD_GPU},
             {"Communicator", FIELD_COMMUNICATOR}, {"Rank", FIELD_RANK},
             {"Ranks", FIELD_RANK_COUNT}, {"Sequence", FIELD_SEQUENCE},
             {"Operation", FIELD_CALL_NAME}, {"Peer", FIELD_PEER}, {"Size (bytes)", FIELD_BYTES},
             {"Type", FIELD_CATEGORY}, {"Reduction", FIELD_REDUCTION},
             {"Graph Node ID", FIELD_GRAPH_NODE}, {"Kernel Name", FIELD_NAME})},
    {"memory_usage_sum", "Memory Held by Each Process", DIALECT_NVIDIA, fill_memory_usage_summary,
     COLUMNS(HEAP, {"Peak (bytes)", FIELD_MAX}, {"Peak Time (ns)", FIELD_START},
             {"Peak Reserved (bytes)", FIELD_RESERVED}, {"At End (bytes)", FIELD_HELD},
             {"Allocations", FIELD_COUNT}, {"Frees", FIELD_FREE_COUNT})},
    {"memory_usage_trace", "Allocation Trace", DIALECT_NVIDIA, fill_memory_usage_trace,
     COLUMNS({"Start (ns)", FIELD_START}, HEAP, {"TID", FIELD_TID},
             {"Change (bytes)", FIELD_BYTES}, {"Held (bytes)", FIELD_HELD},
             {"Reserved (bytes)", FIELD_RESERVED}, {"Source", FIELD_SOURCE_MEMORY},
             {"Address", FIELD_ADDRESS}, {"Allocated in", FIELD_NAME})},
    {"memory_peak_sum", "Who Held the Peak, by Line", DIALECT_NVIDIA, fill_memory_peak_summary,
     COLUMNS(HOLDERS("Allocated in"))},
    {"memory_peak_stack_sum", "Who Held the Peak, by Stack", DIALECT_NVIDIA,
     fill_memory_peak_stack_summary, COLUMNS(HOLDERS("Stack"))},
    {"metric_sum", "GPU, Network and Host Metrics", DIALECT_NVIDIA, fill_metric_summary,
     COLUMNS({"Scope", FIELD_CATEGORY}, {"Device ID", FIELD_GPU}, {"Metric", FIELD_NAME},
             {"Avg", FIELD_MEAN}, {"Min", FIELD_MIN}, {"Max", FIELD_MAX}, {"Unit", FIELD_UNIT},
             {"Duration (ns)", FIELD_DURATION}, {"Device", FIELD_DEVICE}, {"Host", FIELD_HOST})},
    {"metric_trace", "Metric Samples", DIALECT_NVIDIA, fill_metric_trace,
     COLUMNS(SPAN, {"Scope", FIELD_CATEGORY}, {"Device ID", FIELD_GPU}, {"Metric", FIELD_NAME},
             {"Value", FIELD_MEAN}, {"Unit", FIELD_UNIT}, {"Device", FIELD_DEVICE},
             {"Host", FIELD_HOST})},
    {"topology_devices", "GPUs and Network Ports", DIALECT_NVIDIA, fill_hardware,
     COLUMNS({"Kind", FIELD_CATEGORY}, {"Number", FIELD_GPU_NUMBER}, {"Device ID", FIELD_GPU},
             {"Device", FIELD_DEVICE}, {"Model", FIELD_NAME}, {"PCI Bus ID", FIELD_BUS},
             {"NUMA Node", FIELD_NUMA_NODE}, {"CPUs", FIELD_CPUS},
             {"Speed (B/s)", FIELD_THROUGHPUT}, {"Host", FIELD_HOST})},
    {"topology_links", "Paths from Each GPU", DIALECT_NVIDIA, fill_hardware_links,
     COLUMNS({"From", FIELD_DEVICE}, {"To", FIELD_NAME}, {"Path", FIELD_CATEGORY},
             {"NVLinks", FIELD_COUNT}, {"Host", FIELD_HOST})},
    {"osrt_stack_sum", "OS Runtime Calls by Stack", DIALECT_NVIDIA, fill_os_call_site_summary,
     call_site_columns},
    {"api_stack_sum", "CUDA API Calls by Stack", DIALECT_NVIDIA, fill_call_site_summary,
     call_site_columns},
    {"cpu_line_sum", "CPU Samples by Line", DIALECT_NVIDIA, fill_cpu_line_summary,
     COLUMNS(LINES("Samples"), {"Line", FIELD_RANGE})},
    {"python_line_sum", "Python Samples by Line", DIALECT_NVIDIA, fill_python_line_summary,
     COLUMNS(LINES("Samples"), {"State", FIELD_NAME}, {"Line", FIELD_RANGE})},
    {"osrt_line_sum", "OS Runtime Calls by Line", DIALECT_NVIDIA, fill_os_call_line_summary,
     COLUMNS(LINES("Num Calls"), {"Name", FIELD_NAME}, {"Line", FIELD_RANGE})},
    {"api_line_sum", "CUDA API Calls by Line", DIALECT_NVIDIA, fill_call_line_summary,
     COLUMNS(LINES("Num Calls"), {"Name", FIELD_NAME}, {"Line", FIELD_RANGE})},
    {"diagnostics", "Losses and Notes", DIALECT_NVIDIA, fill_diagnostics,
     COLUMNS({"Kind", FIELD_CATEGORY}, {"Lost", FIELD_COUNT}, {"Message", FIELD_NAME})},
    {NULL},
};

const StatsReport stats_ppu_namesakes[] = {
    {"osrt_sum", "OS Runtime Summary", DIALECT_PPU, fill_os_call_summary,
     COLUMNS(TIMES("Num Calls", SCALE_WHOLE), {"Name", FIELD_NAME})},
    {NULL},
};
// clang-format on

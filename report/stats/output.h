// How a report's code hands over rows. It fills fields by meaning, and the report's columns in
// catalog.c pick, name and scale them, so one function serves both vendors' layouts.
#pragma once

#include "report/stats/groups.h"
#include "report/stats/stats.h"

typedef enum {
    // Of a group.
    FIELD_PERCENT,
    FIELD_TOTAL,
    FIELD_COUNT,
    FIELD_MEAN,
    FIELD_MEDIAN,
    FIELD_MIN,
    FIELD_MAX,
    FIELD_DEVIATION,
    // Of any event.
    FIELD_NAME,
    FIELD_CATEGORY,
    FIELD_START,
    FIELD_END,
    FIELD_DURATION,
    FIELD_PID,
    FIELD_TID,
    FIELD_CORRELATION,
    // Of GPU work.
    FIELD_GPU,
    FIELD_GPU_NAME,
    FIELD_CONTEXT,
    FIELD_GREEN_CONTEXT,
    FIELD_STREAM,
    FIELD_GRID,
    FIELD_GRID_X,
    FIELD_GRID_Y,
    FIELD_GRID_Z,
    FIELD_BLOCK,
    FIELD_BLOCK_X,
    FIELD_BLOCK_Y,
    FIELD_BLOCK_Z,
    FIELD_REGISTERS,
    FIELD_STATIC_SHARED,
    FIELD_DYNAMIC_SHARED,
    FIELD_MANGLED_NAME,
    FIELD_KERNEL_NUMBER,
    FIELD_GRAPH,
    FIELD_GRAPH_NODE,
    FIELD_BYTES,
    FIELD_THROUGHPUT,
    FIELD_SOURCE_MEMORY,
    FIELD_DESTINATION_MEMORY,
    // Of a call, and of the wait after a launch.
    FIELD_CALL_NAME,
    FIELD_CALL_START,
    FIELD_CALL_DURATION,
    FIELD_RESULT,
    FIELD_THREAD_NAME,
    FIELD_THREAD_PRIORITY,
    FIELD_QUEUE_START,
    FIELD_QUEUE_DURATION,
    // Of a range.
    FIELD_RANGE,
    FIELD_RANGE_ID,
    FIELD_RANGE_COUNT,
    FIELD_RANGE_TIME,
    FIELD_PARENT_ID,
    FIELD_STACK,
    FIELD_NAME_TREE,
    FIELD_LEVEL,
    FIELD_CHILD_COUNT,
    FIELD_CHILD_TIME,
    FIELD_OWN_TIME,
    // Of a range's projection on the GPU.
    FIELD_PROJECTED_START,
    FIELD_PROJECTED_DURATION,
    FIELD_ACTIVE_TIME,
    FIELD_WORK_COUNT,
    FIELD_MEAN_WORK_COUNT,
    // Of a function, whose FIELD_OWN_TIME is also that outside what it calls.
    FIELD_OWN_PERCENT,
    FIELD_OWN_COUNT,
    FIELD_HOME,
    // Of a line, whose FIELD_OWN_PERCENT is the part of its time that one thread has.
    FIELD_THREAD_COUNT,
    // Of Python's samples.
    FIELD_GIL_HELD,
    FIELD_GIL_AWAITED,
    FIELD_GIL_RELEASED_RUNNING,
    FIELD_GIL_RELEASED_ASLEEP,
    // Of the operator that created a node of PyTorch's backward pass.
    FIELD_FORWARD_START,
    FIELD_FORWARD_TIME,
    FIELD_FORWARD_TID,
    // Of a collective.
    FIELD_COMMUNICATOR,
    FIELD_RANK,
    FIELD_RANK_COUNT,
    FIELD_SEQUENCE,
    FIELD_PEER,
    FIELD_REDUCTION,
    // Of memory.
    FIELD_ADDRESS,
    FIELD_HELD,
    FIELD_RESERVED,
    FIELD_FREE_COUNT,
    // Of a metric, and of the hardware that it is about.
    FIELD_DEVICE,
    FIELD_UNIT,
    FIELD_GPU_NUMBER,
    FIELD_NUMA_NODE,
    FIELD_CPUS,
    // Of a GPU.
    FIELD_BUS,
    FIELD_HOST,
    FIELD_UUID,
    FIELD_MAJOR,
    FIELD_MINOR,
    FIELD_COPY_ENGINES,
    FIELD_PROCESSORS,
    FIELD_CLOCK,
    FIELD_MEMORY_CLOCK,
    ROW_FIELDS,
} Field;

typedef enum {
    SCALE_NONE,
    SCALE_WHOLE, // Rounded to an integer.
    SCALE_MEGA,  // In millions, with three decimals.
} Scale;

// A list of them ends with a NULL heading.
struct StatsColumn {
    const char *heading;
    Field field;
    Scale scale;
};

typedef struct {
    Cell at[ROW_FIELDS];
    char grid_text[64], block_text[64];
} Row;

struct Output {
    const StatsRequest *request;
    Report *report;
    TableSink *sink;
    int64_t row_count;
};

// False when no more rows are wanted.
bool output_row(Output *output, const Row *row);

// Missing for NO_ID.
Cell cell_id(int64_t id);
// With one decimal, and 0 if there is nothing to divide by.
Cell cell_ratio(double part, double whole);

void row_set_span(Row *row, Span span);
void row_set_thread(Row *row, int64_t thread);
void row_set_shape(Row *row, const int64_t grid[3], const int64_t block[3]);
void row_set_group(Row *row, Group *group);

// summaries.c
void fill_call_summary(Query *query, Output *output);
void fill_os_call_summary(Query *query, Output *output);
void fill_call_site_summary(Query *query, Output *output);
void fill_os_call_site_summary(Query *query, Output *output);
void fill_kernel_summary(Query *query, Output *output);
void fill_kernel_shape_summary(Query *query, Output *output);
void fill_work_summary(Query *query, Output *output);
void fill_memory_time_summary(Query *query, Output *output);
void fill_memory_size_summary(Query *query, Output *output);
void fill_range_summary(Query *query, Output *output);
void fill_push_pop_summary(Query *query, Output *output);
void fill_start_end_summary(Query *query, Output *output);
// functions.c
void fill_cpu_function_summary(Query *query, Output *output);
void fill_python_function_summary(Query *query, Output *output);
// lines.c
void fill_cpu_line_summary(Query *query, Output *output);
void fill_python_line_summary(Query *query, Output *output);
void fill_os_call_line_summary(Query *query, Output *output);
void fill_call_line_summary(Query *query, Output *output);
// health.c
void fill_diagnostics(Query *query, Output *output);
// metrics.c
void fill_metric_summary(Query *query, Output *output);
void fill_metric_trace(Query *query, Output *output);
void fill_hardware(Query *query, Output *output);
void fill_hardware_links(Query *query, Output *output);
// python_gil.c
void fill_gil_thread_summary(Query *query, Output *output);
void fill_gil_function_summary(Query *query, Output *output);
// pytorch.c
void fill_autograd_summary(Query *query, Output *output);
void fill_autograd_trace(Query *query, Output *output);
// libraries.c
void fill_library_call_summary(Query *query, Output *output);
void fill_library_kernel_summary(Query *query, Output *output);
// collectives.c
void fill_collective_summary(Query *query, Output *output);
void fill_collective_trace(Query *query, Output *output);
// memory.c
void fill_memory_usage_summary(Query *query, Output *output);
void fill_memory_usage_trace(Query *query, Output *output);
void fill_memory_peak_summary(Query *query, Output *output);
void fill_memory_peak_stack_summary(Query *query, Output *output);
// traces.c
void fill_call_trace(Query *query, Output *output);
void fill_work_trace(Query *query, Output *output);
void fill_kernel_trace(Query *query, Output *output);
void fill_launch_trace(Query *query, Output *output);
void fill_range_kernel_trace(Query *query, Output *output);
void fill_gpu_attributes(Query *query, Output *output);
// range_kernels.c
void fill_range_kernel_summary(Query *query, Output *output);
void fill_linked_kernel_summary(Query *query, Output *output);
// range_traces.c
void fill_push_pop_trace(Query *query, Output *output);
void fill_projection_trace(Query *query, Output *output);
void fill_projection_summary(Query *query, Output *output);

// The words of torch.profiler's traces, and those that our exports add, which import reads back.
#pragma once

#define CATEGORY_GRAPH "asight_graph"
#define CATEGORY_OS_CALL "asight_os_call"
#define CATEGORY_LIBRARY_CALL "asight_library_call"
#define CATEGORY_COLLECTIVE "asight_collective"
#define CATEGORY_CPU_SLICE "asight_cpu_slice"
#define CATEGORY_START_END "asight_start_end"
#define CATEGORY_MEMORY_HELD "asight_memory"
// Followed by the scope. Such a counter's id is HOST/DEVICE, and its one series is named by its
// unit.
#define CATEGORY_METRIC_PREFIX "asight_metric_"

#define ARGUMENT_DOMAIN "NVTX domain"
#define ARGUMENT_OWNER "launching process"
#define DEFAULT_DOMAIN_NAME "(default)"
// A process is named as in "rank 3: python".
#define RANK_PREFIX "rank "

// In the order of the report's numbers. The first and the last count from 1.
#define COPY_DIRECTION_WORDS                                                                       \
    "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"
#define MEMORY_KIND_WORDS                                                                          \
    "Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"
#define SYNC_TYPE_WORDS "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"

// What acu and its agents tell each other, through a private folder. Both come from one build, so
// the layout is not kept from version to version.
#pragma once

#include "acompute/gpu_agent/protocol.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#define ACU_AGENT_FILE "asight/libacu-agent.so" // Within lib/.
#define ACU_FOLDER_VARIABLE "ASIGHT_ACU_FOLDER"

typedef struct {
    uint32_t device, context, stream;
    uint32_t is_profiling; // The program has not switched the profiler off.
} Origin;

// The front end applies the filters, since it has the demangler and sees every process.
typedef struct {
    uint32_t pid;
    Origin origin;
    // The kernel's name, and then the open ranges, outermost first. Each is a RangeStyle, a domain
    // and a name. Every string ends with a NUL, and one more NUL ends the ranges.
    char text[256 << 10];
} Question;

typedef enum {
    RANGE_PUSHED = 'p',
    RANGE_STARTED = 's',
} RangeStyle;

// Every process maps this file. Its mutexes are robust, so a death releases them.
#define CONTROL_FILE "control"

typedef struct {
    uint32_t capability; // Of the cubins to send.
    bool has_filters;    // Otherwise only launches with the profiler off are asked about.
    bool counts_launches;
    bool profiles_from_start;
    bool wants_footprint;
    _Atomic bool is_done; // No further launch is wanted.
    _Atomic uint64_t lost_launches;
    _Atomic uint64_t record_count;
    GpuControl gpu;

    pthread_mutex_t front_end; // Held for as long as questions are answered.
    pthread_mutex_t asking;
    sem_t asked, answered;
    _Atomic uint64_t question_number;
    _Atomic uint64_t answer; // Twice the question's number, and 1 more for yes.
    Question question;
} Control;

// Each process appends records to a file of its own: this, its pid and a unique ending.
#define JOURNAL_PREFIX "journal-"

// Fields are 64-bit numbers, the structs below and, marked $, strings that end with a NUL. A list
// opens with its length. Modules and kernels are numbered from 0 in the order of their records.
typedef enum {
    RECORD_PROCESS = 1, // pid pid_namespace $name
    RECORD_MODULE,      // $ptx
    RECORD_CUBIN,       // module, then its bytes
    // KernelHeader $name, then for each function
    // [$name module [InstructionHeader $name $text [$file line]]], with the innermost line first
    RECORD_KERNEL,
    RECORD_LAUNCH, // LaunchHeader $ranges $fault [point PointCounts] [site SiteCounts]
} RecordType;

typedef struct {
    uint32_t type;   // Under 256. Zeros follow the last record.
    uint32_t size;   // With this header.
    uint64_t number; // Among the records of all processes.
} RecordHeader;

typedef struct {
    uint32_t module;
    uint32_t static_shared, local; // bytes
    uint32_t barriers;             // One more than the highest that it names.
    uint32_t point_count, site_count;
} KernelHeader;

typedef enum {
    OPERATION_LOAD,
    OPERATION_STORE,
    OPERATION_ATOMIC,
    OPERATION_REDUCTION,
    OPERATION_COPY, // cp.async
    OPERATION_BULK_COPY,
    OPERATION_COUNT
} MemoryOperation;

#define NO_INDEX UINT32_MAX

// Lanes are counted at points, and memory traffic at sites.
typedef struct {
    uint32_t ptx_line;
    uint32_t point;     // One that the same lanes reach.
    uint32_t own_point; // NO_INDEX unless it has a guard, or is a branch through a table.
    uint32_t site;      // Or NO_INDEX.
    uint32_t operation; // Of the site.
} InstructionHeader;

// A launch has a record when it begins, now and then as it runs, and when it ends. Each replaces
// the one before.
typedef enum {
    LAUNCH_BEGUN,
    LAUNCH_RUNNING,
    LAUNCH_ENDED,
    LAUNCH_CUT_SHORT,
} LaunchState;

typedef struct {
    uint64_t id; // Within its process.
    uint64_t cpu_ns;
    uint64_t ended_blocks;
    uint64_t sectors_read, sectors_written;
    uint32_t state, kernel;
    uint32_t device, context, stream;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared;
    uint32_t has_counts, has_footprint; // Either is lost if the host runs out of memory.
} LaunchHeader;

typedef struct {
    uint64_t warps;
    uint64_t lanes;
    uint64_t lanes_on; // Those whose guard was true.
    uint64_t partings; // Warps whose lanes did not all go the same way.
} PointCounts;

typedef enum {
    MEMORY_GLOBAL,
    MEMORY_SHARED,
    MEMORY_LOCAL,
    MEMORY_SPACE_COUNT
} MemorySpace;

// The cost is in wavefronts for shared memory, and otherwise in sectors.
typedef struct {
    uint64_t requests;
    uint64_t cost;
    uint64_t ideal;
    uint64_t bytes;
} Traffic;

typedef struct {
    Traffic traffic[MEMORY_SPACE_COUNT];
    uint64_t repeats[MEMORY_SPACE_COUNT]; // The most lanes of each atomic at one address.
    int64_t l1_surplus; // What L1's count of global sectors has beyond their cost.
    int64_t stride;     // 0 if none prevails.
    uint32_t size;
    uint32_t unknown_spaces; // A mask of those where only the bytes are known.
} SiteCounts;

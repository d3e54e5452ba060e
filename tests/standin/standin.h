// A stand-in for NVIDIA's driver, runtime and CUPTI, for machines with no GPU. It runs no device
// code: work only takes time, on one queue. CUPTI follows the contract in its headers.
//
// These variables choose the machine and its faults. Kernels count from 1.
//
//   STANDIN_GPUS=N             GPUs in the machine (1); CUDA_VISIBLE_DEVICES picks among them
//   STANDIN_INIT_ERROR=CODE    cuInit fails
//   STANDIN_DRIVER_VERSION=N   as cuDriverGetVersion gives it
//   STANDIN_CUPTI_VERSION=N    as cuptiGetVersion gives it; also decides layouts and functions
//   STANDIN_OWNER=NAME         another tool has already subscribed
//   STANDIN_DROP_EVERY=N       every Nth kernel record is dropped and counted
//   STANDIN_ZERO_EVERY=N       every Nth kernel has no times
//   STANDIN_REVERSE_EVERY=N    every Nth kernel ends before it starts
//   STANDIN_LEAK_POOL=1        graph kernels use up the device buffer pool, then have no times
//   STANDIN_SHUFFLE=1          buffers are short, and each flush delivers them in random order
//   STANDIN_CUT_KERNEL=N       the buffer that holds kernel N ends in the middle of its record
//   STANDIN_TELL_FINALIZE=1    cuptiFinalize says so on stderr
//
// Two faults are always on. Each further registration of the timestamp callback spoils one more
// leading kernel, and a CUPTI call in the forked child of a process that used CUPTI aborts.
#pragma once

#include <stdint.h>

#define STANDIN_FOREVER UINT64_MAX

// A handle for cudaLaunchKernel or cuLaunchKernel, valid for the life of the process.
void *standin_kernel(const char *mangled_name, uint64_t duration_ns);

// As if the calls in between had been made.
void standin_set_next_correlation(uint32_t id);

// The callbacks made and records written since the last call: what tracing has cost the program.
uint64_t standin_take_tracing_cost(void);

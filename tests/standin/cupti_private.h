// What the files of the stand-in CUPTI share. None of them calls an exported cupti function, since
// a preloaded library could intercept that call, as it cannot with NVIDIA's.
#pragma once

#include "tests/standin/tool.h"

// The API versions that brought newer layouts.
enum {
    CUDA_12_4 = 22,
    CUDA_12_8 = 26,
    CUDA_13_0 = 130000,
};

#pragma GCC visibility push(hidden)

// cupti.c. Every exported function calls enter_api first.
void enter_api(void);
uint32_t api_version(void);

// cupti_callbacks.c
void callbacks_on_call(Call *call, CUpti_ApiCallbackSite site);
void callbacks_on_event(CUpti_CallbackDomain domain, CUpti_CallbackId cbid, const void *data);

// cupti_activity.c
bool activity_collects(CUpti_ActivityKind kind);
void activity_reset(void);
uint32_t activity_thread_id(void);
// What to add to a device time to get the client's.
uint64_t activity_clock_offset(void);

// cupti_buffers.c
void buffers_add(const Activity *activity);

// cupti_records.c. A kind that the stand-in does not produce has size 0.
size_t record_size(CUpti_ActivityKind kind);
void record_write(void *record, const Activity *activity, uint64_t kernel_number);
// Turns device times into the client's, and those of unfinished work into zeros.
void record_finish(void *record, uint64_t device_now, uint64_t clock_offset);

// cupti_faults.c
void faults_read_switches(void);
void faults_set_pool_limit(size_t buffers);
void faults_note_clock_registration(void);
void faults_forget_clock(void);
bool faults_drop_kernel(uint64_t number);
bool faults_cut_kernel(uint64_t number);
bool faults_shuffle(void);
void faults_spoil_times(Activity *kernel, uint64_t number);

#pragma GCC visibility pop

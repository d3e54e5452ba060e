#include "hgpti/stacks/capture.h"

#include "hgpti/guest.h"
#include "hgpti/private.h"
#include "hgpti/session.h"
#include "hgpti/stacks/own_stack.h"

static PythonFrameSource *_Atomic python_source;

// The linker's marks of this library's start, and of the end of its code.
extern const char library_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char library_end[] __asm__("__etext") __attribute__((visibility("hidden")));

void stack_set_python_source(PythonFrameSource *source)
{
    python_source = source;
}

void stack_add_python_frames(StackText *stack, bool is_interrupted)
{
    PythonFrameSource *add_frames = python_source;
    if (add_frames)
        add_frames(stack, is_interrupted);
}

bool stacks_set_up(void)
{
    recorders_set_up();
    return own_stack_set_up();
}

const char *stack_capture(Recorder *recorder, unsigned native_depth)
{
    StackText stack = stack_text_begin(recorder->text, sizeof recorder->text);
    if (native_depth)
        own_stack_add_callers(recorder, native_depth, &stack);
    stack_add_python_frames(&stack, false);
    return stack.length ? stack.text : NULL;
}

void stack_note_call(uint32_t call_class, uint64_t start, uint64_t end)
{
    KEEP_ERRNO;
    const Control *control = session();
    if (!control)
        return;
    const StackSettings *settings = &control->settings.stacks;
    bool is_slow = (settings->calls & call_class) &&
                   end - start >= settings->call_thresholds[__builtin_ctz(call_class)];
    bool is_wanted = is_slow || (control->settings.python.backtrace_calls & call_class);
    Recorder *recorder = is_wanted ? recorder_acquire(RECORDER_FOR_CALLS) : NULL;
    if (!recorder)
        return;
    CallStackRecord record = {HGPTI_ACTIVITY_KIND_CALL_STACK, sizeof record, .start = start,
                              .stack = stack_capture(recorder, is_slow ? settings->call_depth : 0),
                              .thread_id = recorder->thread_id};
    if (record.stack)
        recorder_append(recorder, &record);
    recorder_release(RECORDER_FOR_CALLS);
}

uint64_t asight_os_call_threshold(void)
{
    session_join();
    const Control *control = session();
    return control && (control->settings.kinds & KIND_BIT(OS_CALL))
               ? control->settings.stacks.os_call_threshold
               : UINT64_MAX;
}

bool asight_note_os_call(const char *name, uint64_t start, uint64_t end, int64_t result,
                         const void *caller)
{
    const Control *control = session();
    if (!control)
        return false;
    if ((uintptr_t)caller >= (uintptr_t)library_start && (uintptr_t)caller < (uintptr_t)library_end)
        return true;
    const StackSettings *settings = &control->settings.stacks;
    bool has_stack = end - start >= settings->os_stack_threshold;
    if (!control_clip_to_window(control, &start, &end))
        return !(control->state & STATE_ENDED);
    KEEP_ERRNO;
    Recorder *recorder = recorder_acquire(RECORDER_FOR_CALLS);
    if (!recorder)
        return true;
    const char *stack = has_stack ? stack_capture(recorder, settings->call_depth) : NULL;
    OsCallRecord record = {
        HGPTI_ACTIVITY_KIND_OS_CALL, sizeof record, name, start, end, stack, result,
        recorder->thread_id};
    recorder_append(recorder, &record);
    recorder_release(RECORDER_FOR_CALLS);
    return true;
}

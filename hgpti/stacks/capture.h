// Records calls and waits with the calling thread's stack.
#pragma once

#include "hgpti/stacks/recorder.h"
#include "hgpti/stacks/text.h"

// Adds the calling thread's Python frames, innermost first. The thread may not hold the GIL, may
// be unknown to Python, and may be inside any function of the C library. If a signal has
// interrupted it, it may also be halfway through a call or a return.
typedef void PythonFrameSource(StackText *stack, bool is_interrupted);
void stack_set_python_source(PythonFrameSource *source);
void stack_add_python_frames(StackText *stack, bool is_interrupted);

// Call it once, as the process joins a session. False when it can have no native stacks.
bool stacks_set_up(void);

// The calling thread's stack, in the recorder's text. With a depth of 0 it has only Python's
// frames. NULL when it has none.
const char *stack_capture(Recorder *recorder, unsigned native_depth);

// Records the stack of a CUDA call that is about to return, if the session wants it.
void stack_note_call(uint32_t call_class, uint64_t start, uint64_t end);

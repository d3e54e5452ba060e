// Times the calls that the audit library sends here.

#include "hgpti/emit.h"
#include "hgpti/libraries/binding.h"
#include "hgpti/libraries/nccl.h"
#include "hgpti/memory/tensors.h"
#include "hgpti/ranges/markers.h"

#include <dlfcn.h>

GUEST_EXPORT BindingHook asight_binding_hook;

static BindingHook *hook;

static bool is_traced(uint32_t library)
{
    const Control *control = session();
    return control && (control->settings.libraries >> library & 1) &&
           !(session_state() & STATE_ENDED);
}

// The others return a string or a version.
static bool returns_status(const char *name)
{
    return !strstr(name, "String") && !strstr(name, "Version") && !strstr(name, "StatusName") &&
           !strstr(name, "LastError");
}

static void record_call(Thread *thread, const Binding *binding, uint64_t start, uint64_t end,
                        int32_t result)
{
    if (!state_is_recording(session_state()))
        return;
    LibraryCallRecord record = {HGPTI_ACTIVITY_KIND_LIBRARY_CALL,
                                sizeof record,
                                binding->name,
                                start,
                                end,
                                thread->id,
                                binding->library,
                                result && returns_status(binding->name) ? result : 0};
    markers_catch_up(thread);
    emit(&record, SINK_SESSION);
    if (hook->ran_out_of_stubs && atomic_exchange(&hook->ran_out_of_stubs, false))
        emit_diagnostic("library_calls", 0,
                        "A process bound over %d library functions, and the rest are not traced.",
                        MAX_BINDINGS);
}

static AnyResult enter(ANY_PARAMETERS)
{
    Binding *binding;
    memcpy((void *)&binding, &binding_bits, sizeof binding_bits);
    const uint64_t arguments[] = {a, b, c, d, e, f, rest.words[0], rest.words[1]};
    if (binding->library == LIBRARY_TORCH)
        tensors_follow(binding->name, arguments);
    Thread *thread = is_traced(binding->library) ? thread_current() : NULL;
    if (!thread)
        return binding->real(ANY_ARGUMENTS);

    NcclCall call = {binding, arguments, rest.words};
    if (binding->library == LIBRARY_COLLECTIVES)
        nccl_enter(thread, &call);
    call.start = quick_clock_ns(&thread->clock);
    AnyResult result = binding->real(ANY_ARGUMENTS);
    KEEP_ERRNO;
    call.end = quick_clock_ns(&thread->clock);
    record_call(thread, binding, call.start, call.end, (int32_t)result.integer);
    if (binding->library == LIBRARY_COLLECTIVES)
        nccl_leave(thread, &call, (int32_t)result.integer);
    return result;
}

__attribute__((constructor)) static void connect_to_audit_library(void)
{
    session_join();
    if (!session() || !settings_need_bindings(&session()->settings))
        return;
    KEEP_ERRNO;
    hook = dlsym(RTLD_DEFAULT, BINDING_HOOK_SYMBOL);
    if (hook && hook->enter)
        hook->enter = enter;
    else
        emit_diagnostic("library_calls", 0,
                        "A process was started without asys's LD_AUDIT, so its library calls and "
                        "PyTorch's tensors are missing.");
    // It came in the release whose loader audits the bindings that it makes at once.
    if (!dlsym(RTLD_DEFAULT, "_dl_find_object"))
        emit_diagnostic("library_calls", 0,
                        "Library calls and PyTorch's tensors may be missing, since Python's "
                        "extensions and other code that is bound as it loads need glibc 2.35.");
    dlerror();
}

// NVTX's payload extension. The payloads are not read, but a range can begin with a plain call and
// end with one of these, as NCCL's do.

#include "hgpti/ranges/markers.h"
#include "hgpti/session.h"

#include <nvtx3/nvToolsExtPayload.h>

static HGpti_ActivityMarker unnamed_marker(const char *domain)
{
    return (HGpti_ActivityMarker){HGPTI_ACTIVITY_KIND_MARKER, sizeof(HGpti_ActivityMarker),
                                  "[payload]", .domain = domain};
}

static int push(const char *domain, const void *payloads, size_t count)
{
    HGpti_ActivityMarker marker = unnamed_marker(domain);
    return markers_push(&marker);
}

static int pop(const char *domain, const void *payloads, size_t count)
{
    return markers_pop(domain);
}

static uint64_t start(const char *domain, const void *payloads, size_t count)
{
    HGpti_ActivityMarker marker = unnamed_marker(domain);
    return markers_start(&marker);
}

static void end(const char *domain, uint64_t id, const void *payloads, size_t count)
{
    markers_end(id);
}

GUEST_EXPORT int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module);

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    session_join();
    // Leaving another extension's slots alone switches its calls off.
    if (module->moduleId != NVTX_EXT_PAYLOAD_MODULEID || !module->segmentsCount ||
        module->segments->slotCount <= NVTX3EXT_CBID_nvtxRangeEndPayload)
        return 1;
    intptr_t *slots = module->segments->functionSlots;
    slots[NVTX3EXT_CBID_nvtxRangePushPayload] = (intptr_t)push;
    slots[NVTX3EXT_CBID_nvtxRangePopPayload] = (intptr_t)pop;
    slots[NVTX3EXT_CBID_nvtxRangeStartPayload] = (intptr_t)start;
    slots[NVTX3EXT_CBID_nvtxRangeEndPayload] = (intptr_t)end;
    return 1;
}

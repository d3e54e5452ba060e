// Ranges that begin or end through NVTX's payload extension.

#include <nvtx3/nvToolsExtPayload.h>

int main(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t named = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = "init"};
    nvtxPayloadData_t payload = {NVTX_TYPE_PAYLOAD_SCHEMA_RAW, sizeof named, &named};
    nvtxDomainRangePushEx(domain, &named);
    nvtxRangePushPayload(domain, &payload, 1);
    nvtxDomainRangePop(domain);
    nvtxRangePopPayload(domain, &payload, 1);
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &payload, 1), &payload, 1);
    return 0;
}

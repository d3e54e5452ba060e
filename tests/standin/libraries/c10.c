// A stand-in for the two functions through which PyTorch's allocators report.

#include "hgpti/libraries/binding.h"

void report_memory(void) __asm__(TORCH_REPORTS_MEMORY);
void report_no_memory(void) __asm__(TORCH_REPORTS_NO_MEMORY);

void report_memory(void)
{
}

void report_no_memory(void)
{
}

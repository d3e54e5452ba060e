#include "common/source_paths.h"

#include <glib.h>
#include <string.h>

bool source_is_of_toolchain(const char *path)
{
    static const char *const parts[] = {
        "/usr/include/", "/include/c++/",  "/lib/gcc/",       "/lib/clang/",
        "/include/crt/", "/include/cccl/", "/cuda_runtime.h", ".cudafe1.stub.c",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (strstr(path, parts[i]))
            return true;
    }
    return false;
}

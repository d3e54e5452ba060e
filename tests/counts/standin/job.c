// Launches NAME:WIDTH for each argument, and prints how many kernels' work is in memory. A kernel
// called slow takes a second, one called pinned is given host memory, and abort aborts.

#include "tests/counts/standin/counting.h"
#include "tests/standin/standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    cuInit(0);
    for (int i = 1; i < argc; i++) {
        const char *name = strsep(&argv[i], ":");
        if (strcmp(name, "abort") == 0)
            abort();
        CUfunction kernel = standin_kernel(name, strcmp(name, "slow") ? 5000 : SECOND_NS);
        void *arguments[] = {&argv};
        cuLaunchKernel(kernel, argv[i] ? strtoul(argv[i], NULL, 10) : 1, 1, 1, 128, 1, 1, 0, NULL,
                       strcmp(name, "pinned") ? NULL : arguments, NULL);
    }
    cuCtxSynchronize();
    printf("%lu kernels\n", standin_memory);
    return 0;
}

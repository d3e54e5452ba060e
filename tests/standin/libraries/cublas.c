// A stand-in for cuBLAS.

#include "tests/standin/standin.h"

#include <cuda.h>
#include <errno.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define TEN(p)                                                                                     \
    long p##0, long p##1, long p##2, long p##3, long p##4, long p##5, long p##6, long p##7,        \
        long p##8, long p##9

int cublasSetStream_v2(void *handle, CUstream stream)
{
    errno = EDOM;
    return !handle;
}

int cublasSgemm_v2(void *handle)
{
    cublasSetStream_v2(handle, NULL);
    return cuLaunchKernel(standin_kernel("gemm", 5000), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

// As many parameters as the longest real function, of each kind.
int cublasLongest(TEN(a), double scale, TEN(b), float shift, TEN(c), double *result)
{
    *result = scale * (double)(a0 + 2 * a5 + 3 * a6 + 5 * b0 + 7 * c9) + shift;
    return 0;
}

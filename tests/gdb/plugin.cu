// Kernels in a library that cases.cu loads with dlopen.

static __device__ int twin = 22;

__global__ void uses_twin()
{
    twin++;
}

__global__ void plugged(int *out, int base)
{
    out[threadIdx.x] = base + threadIdx.x; // @plugged
}

extern "C" void run_plugin(int *out)
{
    plugged<<<1, 8>>>(out, 40);
}

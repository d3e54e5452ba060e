// A header of templates, as a kernel library has.
#pragma once

namespace tiles
{

template <class T> __device__ __forceinline__ T scaled(T value, int factor)
{
    return value * factor; // @scaled
}

template <class T, int N> __device__ __forceinline__ T total(const T *values)
{
    T sum = 0;
    for (int k = 0; k < N; k++)
        sum += scaled(values[k], k + 2); // @total
    return sum;
}

template <class T, int N> __global__ void reduce(const T *in, T *out)
{
    out[threadIdx.x] = total<T, N>(in + threadIdx.x); // @reduce
}

} // namespace tiles

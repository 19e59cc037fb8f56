// This header is installed because others need it, and is not for new code.
#pragma once

// Marks a function that both a GPU and the host run.
#ifdef __CUDACC__
#define GRAPHKIT_EVERYWHERE __host__ __device__ inline
#else
#define GRAPHKIT_EVERYWHERE inline
#endif

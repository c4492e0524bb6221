// CUDA graphs and device properties. Without CUDA, each call fails.
#include "bridge.h"

#ifdef GRIDSIGHT_CUDA
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

struct Recording {
  at::cuda::CUDAGraph graph;
  std::optional<c10::cuda::CUDAStreamGuard> stream;
};
#define WITH_CUDA(...) guarded([&] { __VA_ARGS__; })
#else
struct Recording {};
#define WITH_CUDA(...) "this program was built against a libtorch without CUDA"
#endif

extern "C" Failure gridsight_cuda_generation(int device, int* result) {
  return WITH_CUDA(*result = at::cuda::getDeviceProperties(device)->major);
}

extern "C" Failure gridsight_recording_begin(int device, Recording** result) {
  // The default stream cannot be captured.
  return WITH_CUDA(auto recording = std::make_unique<Recording>();
                   recording->stream.emplace(c10::cuda::getStreamFromPool(false, device));
                   recording->graph.capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
                   *result = recording.release());
}

extern "C" Failure gridsight_recording_end(Recording* recording) {
  Failure failure = WITH_CUDA(recording->graph.capture_end());
#ifdef GRIDSIGHT_CUDA
  recording->stream.reset();
#endif
  return failure;
}

extern "C" Failure gridsight_recording_play(Recording* recording) {
  return WITH_CUDA(recording->graph.replay());
}

extern "C" void gridsight_recording_free(Recording* recording) { delete recording; }

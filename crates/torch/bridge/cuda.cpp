// CUDA graphs and device properties. Without CUDA, each call fails.
#include "bridge.h"

#ifdef GRIDSIGHT_CUDA
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>

#include <optional>

struct Recording {
  at::cuda::CUDAGraph graph;
  // While capturing, holds the thread on a side stream: the default one cannot be captured.
  std::optional<c10::cuda::CUDAStreamGuard> side_stream;
};

static Recording* begin_recording(c10::DeviceIndex device) {
  auto recording = std::make_unique<Recording>();
  recording->side_stream.emplace(c10::cuda::getStreamFromPool(false, device));
  // A capture allocates from a pool of its own, and cannot free cached blocks when memory runs
  // short. So free them now, the pools of earlier graphs among them, as torch.cuda.graph does.
  c10::cuda::device_synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();
  recording->graph.capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
  return recording.release();
}

static void end_recording(Recording* recording) {
  auto restore = c10::make_scope_exit([&] { recording->side_stream.reset(); });
  recording->graph.capture_end();
}

#define WITH_CUDA(...) guarded([&] { __VA_ARGS__; })
#else
struct Recording {};
#define WITH_CUDA(...) "this program was built against a libtorch without CUDA"
#endif

extern "C" Failure gridsight_compute_capability(int device, int* major, int* minor) {
  return WITH_CUDA(const auto* properties = at::cuda::getDeviceProperties(device);
                   *major = properties->major; *minor = properties->minor);
}

extern "C" Failure gridsight_recording_begin(int device, Recording** result) {
  return WITH_CUDA(*result = begin_recording(device));
}

extern "C" Failure gridsight_recording_end(Recording* recording) {
  return WITH_CUDA(end_recording(recording));
}

extern "C" Failure gridsight_recording_play(Recording* recording) {
  return WITH_CUDA(recording->graph.replay());
}

extern "C" void gridsight_recording_free(Recording* recording) { delete recording; }

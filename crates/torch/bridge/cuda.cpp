// CUDA graphs and device properties. Without CUDA, each call fails.
#include "bridge.h"

#ifdef GRIDSIGHT_CUDA
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/ScopeExit.h>

struct Recording {
  at::cuda::CUDAGraph graph;
  c10::cuda::CUDAStream earlier = c10::cuda::getCurrentCUDAStream();
};
#define WITH_CUDA(...) guarded([&] { __VA_ARGS__; })
#else
struct Recording {};
#define WITH_CUDA(...) "this program was built against a libtorch without CUDA"
#endif

extern "C" Failure gridsight_cuda_generation(int device, int* result) {
  return WITH_CUDA(*result = at::cuda::getDeviceProperties(device)->major);
}

extern "C" Failure gridsight_forbid_tf32() {
  return WITH_CUDA(at::globalContext().setAllowTF32CuDNN(false));
}

extern "C" Failure gridsight_recording_begin(int device, Recording** result) {
  // The default stream cannot be captured.
  return WITH_CUDA(c10::cuda::set_device(device);
                   auto recording = std::make_unique<Recording>();
                   c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool(false, device));
                   recording->graph.capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
                   *result = recording.release());
}

extern "C" Failure gridsight_recording_end(Recording* recording) {
  return WITH_CUDA(auto restore = c10::make_scope_exit([&] { c10::cuda::setCurrentCUDAStream(recording->earlier); });
                   recording->graph.capture_end());
}

extern "C" Failure gridsight_recording_play(Recording* recording) {
  return WITH_CUDA(recording->graph.replay());
}

extern "C" void gridsight_recording_free(Recording* recording) { delete recording; }

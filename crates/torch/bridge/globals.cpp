// The settings that libtorch keeps for the whole process, so that Rust can borrow and return them.
#include <ATen/Context.h>
#include <ATen/core/Tensor.h>

#include <mutex>

#include "bridge.h"

struct CudnnFlags {
  bool benchmark, tf32;
};

// Puts `flags` in force, and leaves the earlier ones in their place.
extern "C" Failure gridsight_swap_cudnn_flags(CudnnFlags* flags) {
  return guarded([&] {
    auto& context = at::globalContext();
    const CudnnFlags earlier{context.benchmarkCuDNN(), context.allowTF32CuDNN()};
    context.setBenchmarkCuDNN(flags->benchmark);
    context.setAllowTF32CuDNN(flags->tf32);
    *flags = earlier;
  });
}

// `gpu` is negative for the CPU.
static at::Generator generator_of(int gpu) {
  return at::globalContext().defaultGenerator(gpu < 0 ? at::Device(at::kCPU)
                                                      : at::Device(at::kCUDA, gpu));
}

// Seeds a device's generator. `earlier` gets the state that it had.
extern "C" Failure gridsight_seed_generator(int gpu, uint64_t seed, at::Tensor** earlier) {
  return guarded([&] {
    auto generator = generator_of(gpu);
    std::lock_guard lock(generator.mutex());
    auto state = generator.get_state();
    generator.set_current_seed(seed);
    *earlier = new at::Tensor(std::move(state));
  });
}

extern "C" Failure gridsight_restore_generator(int gpu, const at::Tensor* state) {
  return guarded([&] {
    auto generator = generator_of(gpu);
    std::lock_guard lock(generator.mutex());
    generator.set_state(*state);
  });
}

// Puts a backward pass that is written in Rust into autograd's graph.
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>

#include "bridge.h"

using torch::autograd::variable_list;

// Sets one gradient for each input, from the output's.
using Backward = Failure (*)(void* closure, at::Tensor* gradient, at::Tensor* results);
using Closure = std::unique_ptr<void, void (*)(void*)>;

struct RustBackward : torch::autograd::Node {
  Closure closure;
  Backward backward;

  RustBackward(Closure closure, Backward backward)
      : closure(std::move(closure)), backward(backward) {}

  variable_list apply(variable_list&& gradients) override {
    TORCH_CHECK(closure, "a second backward pass needs the first to keep its graph");
    variable_list results(num_outputs());
    if (!gradients[0].defined()) return results;
    Failure failure = backward(closure.get(), &gradients[0], results.data());
    TORCH_CHECK(!failure, failure);
    return results;
  }

  void release_variables() override { closure.reset(); }
};

extern "C" void gridsight_set_result(at::Tensor* results, size_t index, const at::Tensor* value) {
  results[index] = *value;
}

// Takes `closure`, and frees it once no backward pass can need it.
extern "C" Failure gridsight_attach(const at::Tensor* output, const at::Tensor* const* inputs,
                                    size_t count, void* closure, Backward backward,
                                    void (*free)(void*)) {
  return guarded([&] {
    Closure owned(closure, free);
    variable_list sources;
    for (size_t index = 0; index < count; ++index) sources.push_back(*inputs[index]);
    if (!torch::autograd::compute_requires_grad(sources)) return;
    std::shared_ptr<RustBackward> node(new RustBackward(std::move(owned), backward),
                                       torch::autograd::deleteNode);
    node->set_next_edges(torch::autograd::collect_next_edges(sources));
    torch::autograd::set_history(*output, node);
  });
}

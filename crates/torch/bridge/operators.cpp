// Calls any libtorch operator by name, which reaches those that tch does not wrap.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "bridge.h"

struct Argument {
  enum Tag : int64_t { None, Tensor, Bool, Int, Float, Text, List } tag;
  int64_t integer;  // Also the length of a text or a list.
  double real;
  const void* pointer;
};

static c10::IValue value_of(const Argument& argument, c10::TypePtr type) {
  switch (argument.tag) {
    case Argument::None:
      return {};
    case Argument::Tensor:
      return *static_cast<const at::Tensor*>(argument.pointer);
    case Argument::Bool:
      return argument.integer != 0;
    case Argument::Int:
      return argument.integer;
    case Argument::Float:
      return argument.real;
    case Argument::Text:
      return std::string(static_cast<const char*>(argument.pointer), argument.integer);
    case Argument::List:
      break;
  }
  if (type->kind() == c10::TypeKind::OptionalType) type = type->containedType(0);
  c10::impl::GenericList list(type->containedType(0));
  for (int64_t index = 0; index < argument.integer; ++index) {
    list.push_back(value_of(static_cast<const Argument*>(argument.pointer)[index], list.elementType()));
  }
  return list;
}

// `results` get the operator's first `wanted` tensors. Any that it does not give are undefined.
extern "C" Failure gridsight_call(const char* name, const Argument* arguments, size_t count,
                                  at::Tensor** results, size_t wanted) {
  return guarded([&] {
    auto handle = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
    const auto& declared = handle.schema().arguments();
    torch::jit::Stack stack;
    for (size_t index = 0; index < declared.size(); ++index) {
      stack.push_back(index < count ? value_of(arguments[index], declared[index].type())
                                    : declared[index].default_value().value());
    }
    handle.callBoxed(stack);
    std::vector<at::Tensor> tensors(wanted);
    for (size_t index = 0; index < std::min(wanted, stack.size()); ++index) {
      tensors[index] = std::move(stack[index]).toTensor();
    }
    for (size_t index = 0; index < wanted; ++index) {
      results[index] = new at::Tensor(std::move(tensors[index]));
    }
  });
}

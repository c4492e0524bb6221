// A c10d process group: Gloo for tensors on the host, and NCCL for those on a GPU.
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#ifdef GRIDSIGHT_CUDA
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include "bridge.h"

struct Group {
  c10::intrusive_ptr<c10d::Backend> host, gpu;
};

extern "C" Failure gridsight_group_join(const char* address, uint16_t port, bool hosts_store,
                                        const char* prefix, int rank, int ranks, int64_t timeout_ms,
                                        bool cuda, Group** result) {
  return guarded([&] {
    const std::chrono::milliseconds timeout(timeout_ms);
    c10d::TCPStoreOptions options;
    options.port = port;
    options.isServer = hosts_store;
    options.numWorkers = ranks;
    options.timeout = timeout;
    auto store = c10::make_intrusive<c10d::TCPStore>(address, options);
    auto keys = [&](const char* backend) {
      return c10::make_intrusive<c10d::PrefixStore>(std::string(prefix) + backend, store);
    };
    auto group = std::make_unique<Group>();
    group->host = c10::make_intrusive<c10d::ProcessGroupGloo>(
        keys("/gloo"), rank, ranks, c10d::ProcessGroupGloo::Options::create_default(timeout));
#ifdef GRIDSIGHT_CUDA
    if (cuda) {
      auto nccl = c10d::ProcessGroupNCCL::Options::create();
      nccl->timeout = timeout;
      group->gpu = c10::make_intrusive<c10d::ProcessGroupNCCL>(keys("/nccl"), rank, ranks, nccl);
    }
#endif
    *result = group.release();
  });
}

// Sums each bucket over all ranks, in place. On a GPU it is the stream that waits, not the host.
extern "C" Failure gridsight_group_sum(Group* group, const at::Tensor* const* buckets, size_t count) {
  return guarded([&] {
    std::vector<c10::intrusive_ptr<c10d::Work>> pending;
    for (size_t index = 0; index < count; ++index) {
      std::vector<at::Tensor> bucket{*buckets[index]};
      auto& backend = bucket[0].is_cuda() ? group->gpu : group->host;
      TORCH_CHECK(backend, "this group was not joined for a GPU");
      pending.push_back(backend->allreduce(bucket));
    }
    for (auto& work : pending) work->wait();
  });
}

extern "C" void gridsight_group_leave(Group* group) {
  // Aborted, because an orderly shutdown would wait for ranks that may be gone.
  guarded([&] {
    if (group->gpu) group->gpu->abort();
    delete group;
  });
}

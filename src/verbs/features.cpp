#include "verbs/features.hpp"

#include <array>

namespace sluice::verbs {

const char* name_of(Feature feature) {
  constexpr std::array kNames{"plain requests",    "inline data",          "zero-length writes",
                              "zero-length reads", "send with invalidate", "memory windows"};
  return kNames.at(static_cast<std::size_t>(feature));
}

Feature feature_of(const ibv_send_wr& request) {
  switch (request.opcode) {
    case IBV_WR_RDMA_WRITE:
      return request.num_sge == 0 ? Feature::empty_write : Feature::none;
    case IBV_WR_RDMA_READ:
      return Feature::empty_read;
    case IBV_WR_SEND_WITH_INV:
      return Feature::invalidate;
    case IBV_WR_BIND_MW:
    case IBV_WR_LOCAL_INV:
      return Feature::window;
    default:
      return (request.send_flags & IBV_SEND_INLINE) != 0 ? Feature::inline_data : Feature::none;
  }
}

}  // namespace sluice::verbs

#pragma once

#include <cstdint>
#include <optional>

#include "protocol/engine_context.hpp"

namespace sluice::protocol {

// The copy that a send would need once it is granted, made while it waits and the engine is idle.
// It pins nothing, so a peer that never grants costs others no lockable memory.
class EarlyCopy final : public Job {
 public:
  static constexpr std::size_t kMostAtOnce = 8;

  [[nodiscard]] static bool is_worthwhile(const EngineContext& shared,
                                          const memory::BufferList& message);

  EarlyCopy(EngineContext& shared, const memory::BufferList& message);
  ~EarlyCopy();

  void run() noexcept override;
  // Under the lock, once it has run.
  void on_done() { original_.reset(); }

  [[nodiscard]] bool reads_original() const { return original_.has_value(); }
  // Nothing until it is done, or if there was no memory for it.
  [[nodiscard]] std::optional<memory::BufferList> message() const;

 private:
  EngineContext& shared_;
  std::optional<memory::BufferList> original_;
  std::size_t bytes_;
  memory::Block block_;
};

}  // namespace sluice::protocol

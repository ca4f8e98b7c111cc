#pragma once

#include <optional>

#include "protocol/engine_context.hpp"

namespace sluice::protocol {

// Room for a message that is fetched before its receive is posted, and the job that then copies it
// there. OrangeFS's client posts a flow's receives one at a time, and the wire would be idle
// between two. The receipt waits for the receive, so the sender's report does too.
class ReadAhead final : public Job {
 public:
  static constexpr std::size_t kMostAtOnce = 8;

  // For the message behind this receive's, whose own receive is taken to be like it.
  [[nodiscard]] static bool is_worthwhile(const EngineContext& shared,
                                          const session::Session& session, const Operation& receive,
                                          std::size_t bytes);

  // Throws if there is no memory.
  ReadAhead(EngineContext& shared, std::size_t bytes);
  ~ReadAhead();

  [[nodiscard]] memory::BufferList room() const { return {block_.get(), bytes_}; }

  void deliver_to(const memory::BufferList& receive) { receive_ = receive; }
  void run() noexcept override;
  [[nodiscard]] bool is_being_delivered() const { return receive_.has_value(); }

 private:
  EngineContext& shared_;
  std::size_t bytes_;
  memory::Block block_;
  std::optional<memory::BufferList> receive_;
};

}  // namespace sluice::protocol

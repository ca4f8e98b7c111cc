#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/error.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "verbs/features.hpp"
#include "verbs/status.hpp"
#include "wire/bytes.hpp"

namespace sluice::adapter {

// What an adapter tells the user of a queue pair. Only flush() may post: polling has already freed
// the slots of the whole batch, so the user's own count is behind until the batch is through.
// None of these throws: one user's trouble must not cost the others their completions.
class QueueUser : Immovable {
 public:
  virtual void on_sent(std::uint32_t sequence, verbs::Feature feature) noexcept = 0;
  // It is no cancellation point.
  virtual void on_received(wire::Bytes message,
                           std::optional<std::uint32_t> invalidated_key) noexcept = 0;
  virtual void on_error(const Error& error, verbs::Blame blame) noexcept = 0;
  // The failed queue pair will take no more buffers from the shared receive queue.
  virtual void on_quiet() noexcept = 0;
  // One of the adapter's, which may not be its own.
  virtual void on_port_down(std::uint8_t port) noexcept = 0;
  virtual void flush() noexcept = 0;

  ListHook flush_hook;
  ListHook turn_hook;
  std::size_t send_buffers = 0;  // That it holds. The adapter keeps the count.

 protected:
  ~QueueUser() = default;
};

// Users that wait for a shared budget, served in turn.
class Turns : Immovable {
 public:
  [[nodiscard]] bool may_take(const QueueUser& user) const {
    return waiting_.empty() || served_ == &user;
  }

  // A user waits for one budget at a time, and tries all again when it is served.
  void wait(QueueUser& user) {
    if (!user.turn_hook.is_linked()) waiting_.push_back(user);
  }

  void serve(auto&& available) {
    while (!waiting_.empty() && available()) {
      served_ = &take_front(waiting_);
      served_->flush();
      served_ = nullptr;
    }
  }

 private:
  List<QueueUser, &QueueUser::turn_hook> waiting_;
  QueueUser* served_ = nullptr;
};

}  // namespace sluice::adapter

// Preloaded into a ping-pong on any library, it times all that lies between the
// provider's report of a message and the provider's taking of the answer. At exit it prints the
// median in us.
#include <dlfcn.h>
#include <fmt/format.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

class Turnarounds {
 public:
  Turnarounds() { times_.reserve(kMost); }
  ~Turnarounds() {
    if (times_.size() < kLeast) return;  // This thread is not the one that plays.
    std::ranges::sort(times_);
    const std::chrono::duration<double, std::micro> median = times_[times_.size() / 2];
    fmt::print("turnaround\t{}\n", median.count());
  }

  void on_arrival() { arrived_ = Clock::now(); }
  void on_post() {
    const auto arrived = std::exchange(arrived_, std::nullopt);
    if (arrived && times_.size() < kMost) times_.push_back(Clock::now() - *arrived);
  }

 private:
  static constexpr std::size_t kLeast = 1000;
  static constexpr std::size_t kMost = 100'000;

  std::optional<Clock::time_point> arrived_;
  std::vector<Clock::duration> times_;
};

thread_local Turnarounds turnarounds;
ibv_context_ops providers_slots;

int poll_and_note(ibv_cq* queue, int most, ibv_wc* completions) {
  const int count = providers_slots.poll_cq(queue, most, completions);
  if (count > 0 && completions[count - 1].opcode == IBV_WC_RECV) turnarounds.on_arrival();
  return count;
}

int note_and_post(ibv_qp* queue_pair, ibv_send_wr* first, ibv_send_wr** refused) {
  turnarounds.on_post();
  return providers_slots.post_send(queue_pair, first, refused);
}

}  // namespace

[[gnu::visibility("default")]] ibv_context* ibv_open_device(ibv_device* device) {
  // UCX loads it privately, where RTLD_NEXT does not look.
  void* const verbs = dlopen("libibverbs.so.1", RTLD_NOW);
  const auto real = reinterpret_cast<decltype(&ibv_open_device)>(dlsym(verbs, __func__));
  ibv_context* const context = real(device);
  if (context == nullptr) return nullptr;
  providers_slots = context->ops;
  context->ops.poll_cq = poll_and_note;
  context->ops.post_send = note_and_post;
  return context;
}

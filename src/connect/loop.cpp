#include "connect/loop.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace sluice::connect {
namespace {

Loop& owner_of(struct ev_loop* loop) { return *static_cast<Loop*>(ev_userdata(loop)); }

// A timer may end a link, which waits for firmware, and a crowd's are all due at once.
constexpr Duration kLongestTurnOfTimers = std::chrono::microseconds{100};
constexpr Duration kLibevRetryPause = std::chrono::milliseconds{1};

// libev aborts the process when one of its arrays cannot grow. They are small, so this much is set
// aside to be given up then. Past that it can only wait.
constinit std::atomic<void*> rainy_day_memory = nullptr;

void set_memory_aside() {
  constexpr std::size_t kRainyDayBytes = 120 * kKiB;  // Small enough to come from the heap proper.
  if (rainy_day_memory == nullptr)
    std::free(rainy_day_memory.exchange(std::malloc(kRainyDayBytes)));
}

void* reallocate_for_libev(void* block, long bytes) noexcept {
  if (bytes == 0) {
    std::free(block);
    return nullptr;
  }
  for (;; std::this_thread::sleep_for(kLibevRetryPause)) {
    if (void* const moved = std::realloc(block, static_cast<std::size_t>(bytes))) return moved;
    std::free(rainy_day_memory.exchange(nullptr));
  }
}

}  // namespace

Result<std::unique_ptr<Loop>> Loop::create(progress::SharedEngine& shared) {
  auto bell = Bell::create();
  if (!bell) return forward_failure(bell);
  ev_set_allocator(reallocate_for_libev);
  // With a handler it tries a failed poll again, instead of aborting.
  ev_set_syserr_cb([](const char*) noexcept { std::this_thread::sleep_for(kLibevRetryPause); });
  set_memory_aside();
  Owned loop{
      ev_loop_new(unsigned{EVBACKEND_EPOLL} | unsigned{EVFLAG_NOENV} | unsigned{EVFLAG_NOSIGMASK}),
      ev_loop_destroy};
  if (!loop) return system_failure(errno, "cannot create an event loop");
  return std::make_unique<Loop>(std::move(loop), std::move(*bell), shared);
}

Loop::Loop(Owned loop, Bell bell, progress::SharedEngine& shared)
    : loop_{std::move(loop)}, bell_{std::make_shared<Bell>(std::move(bell))}, shared_{shared} {
  ev_set_userdata(handle(), this);
  ev_set_loop_release_cb(
      handle(),
      [](struct ev_loop* sleeping) noexcept {
        owner_of(sleeping).shared_.control_mutex().unlock();
      },
      [](struct ev_loop* woken) noexcept { owner_of(woken).shared_.control_mutex().lock(); });
  const auto on_bell = [](struct ev_loop* rung, ev_io*, int) { owner_of(rung).bell_->silence(); };
  ev_io_init(&bell_watcher_, on_bell, bell_->descriptor(), EV_READ);
  ev_io_start(handle(), &bell_watcher_);
  const auto on_alarm = [](struct ev_loop*, ev_timer*, int) {};
  ev_init(&alarm_, on_alarm);

  Timers& timers = shared_.engine().runtime().timers;
  timers.on_earlier_deadline([this, &timers] {
    if (timers.next_deadline() < asleep_until_) wake();
  });
}

Loop::~Loop() { shared_.engine().runtime().timers.on_earlier_deadline(nullptr); }

std::unique_lock<progress::FairMutex> Loop::take_charge() {
  const auto outside = unlocked();
  return std::unique_lock{shared_.control_mutex()};
}

void Loop::run_once(Instant latest_waking) {
  const Timers& timers = shared_.engine().runtime().timers;
  const Instant now = timers.now();
  const Instant until =
      std::max(now, std::min(timers.next_deadline().value_or(Instant::max()), latest_waking));
  asleep_until_ = until;
  {
    const auto outside = unlocked();
    set_memory_aside();
    ev_now_update(handle());
    ev_timer_stop(handle(), &alarm_);
    ev_timer_set(&alarm_, std::chrono::duration<double>{until - now}.count(), 0);
    ev_timer_start(handle(), &alarm_);
    ev_run(handle(), until > now ? EVRUN_ONCE : EVRUN_NOWAIT);
  }
  asleep_until_.reset();
  shared_.engine().run_timers(kLongestTurnOfTimers, aside());
}

Timers::Aside Loop::aside() {
  return [this](const Timers::Work& work) {
    const auto outside = unlocked();
    work();
  };
}

void Loop::wake() {
  if (std::exchange(asleep_until_, std::nullopt)) bell_->ring();
}

Watch::Watch(Loop& loop, int descriptor, Interest interest, std::function<void()> action)
    : loop_{loop}, action_{std::move(action)} {
  const auto on_ready = [](struct ev_loop* running, ev_io* watcher, int) noexcept {
    Loop& owner = owner_of(running);
    owner.shared_.lock_last();
    const std::scoped_lock lock{std::adopt_lock, owner.shared_};
    owner.asleep_until_.reset();
    // If it fails, the descriptor is still ready next time.
    static_cast<void>(attempt([&] {
      const std::function<void()> own_copy = static_cast<Watch*>(watcher->data)->action_;
      own_copy();
    }));
  };
  ev_io_init(&watcher_, on_ready, descriptor, static_cast<int>(interest));
  watcher_.data = this;
}

void Watch::start() { ev_io_start(loop_.handle(), &watcher_); }

void Watch::stop() { ev_io_stop(loop_.handle(), &watcher_); }

}  // namespace sluice::connect

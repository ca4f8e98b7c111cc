#pragma once

#include <memory>
#include <utility>

#include "adapter/adapter_set.hpp"
#include "protocol/peer_table.hpp"

namespace sluice::protocol {

// One BMI method's whole state. It has no thread, lock, socket or clock of its own: whoever drives
// it calls poll() and run_timers(), and after anything at all settle().
// None of those throws: what goes wrong in them ends the connections that it touched.
class Engine : Immovable {
 public:
  Engine(const Clock& clock, Executor& executor, Options options, Log::Sink sink);

  [[nodiscard]] Runtime& runtime() { return runtime_; }
  [[nodiscard]] memory::Heap& heap() { return heap_; }
  [[nodiscard]] adapter::AdapterSet& adapters() { return adapters_; }
  [[nodiscard]] PeerTable& peers() { return peers_; }
  [[nodiscard]] Operations& operations() { return shared_.operations; }
  [[nodiscard]] Mailroom& mailroom() { return shared_.mailroom; }
  [[nodiscard]] Scheduler& scheduler() { return shared_.scheduler; }
  [[nodiscard]] link::RequestPool& requests() { return requests_; }

  // Takes in one batch of completions or, with none, begins a job that was left for idle time.
  // Returns whether it found either.
  bool poll() { return adapters_.poll() || shared_.scheduler.on_idle(); }
  void run_timers(Duration longest = Duration::max(), Timers::Aside aside = {}) noexcept;
  void take_device_events() noexcept;
  // Posts what has become possible, submits jobs, and lets go of peers that are done with.
  void settle() {
    while (std::exchange(runtime_.unsettled, false)) {
      adapters_.for_each(&adapter::Adapter::flush);
      shared_.scheduler.plan_all();
      peers_.review();
    }
  }
  [[nodiscard]] bool unsettled() const { return runtime_.unsettled; }

  // Moves when there is something new for a test call to report.
  [[nodiscard]] std::uint64_t news() const {
    return shared_.operations.finishes() + shared_.mailroom.unexpected_arrivals();
  }
  // Moves with any traffic.
  [[nodiscard]] std::uint64_t activity() const {
    return runtime_.counters[Counter::completions] + runtime_.counters[Counter::work_requests];
  }

  void cancel(Operation& operation);
  // From now on a cancel also resets its link, so that the peer gives up its side at once.
  void cancel_forcefully() { forceful_ = true; }
  // Nothing of the context is reported any more. Its receives are cancelled. Its sends go on, so
  // that a program's last message still arrives: from a copy, unless they are being written.
  void close_context(ContextId context);
  // Of a closed context: whether its buffers may still be touched, and how to hasten the end.
  [[nodiscard]] bool uses_buffers_of(ContextId context);
  void move_to_copies(ContextId context);
  void cancel_users_of_buffers(ContextId context);

  // Whether a send could still be lost by closing now. If so, it sets about changing that.
  [[nodiscard]] bool has_unsent();
  // Whether every send that was reported has arrived. If not, it sets about finding out.
  bool confirm_sends();
  void close_links();
  // In a forked child, after the adapters were abandoned: fails all that was open.
  void fail_inherited();

  [[nodiscard]] Counters counters() const;
  // It has been open at least this long, and perhaps a few seconds longer.
  [[nodiscard]] Duration age_of(const Operation& operation) const;

 private:
  // Gives memory back that has lain unused for a while, and ages the open operations.
  class Trim final : public JobOwner, private Job {
   public:
    explicit Trim(Engine& engine);
    Job* plan() override;
    void finish() override;

   private:
    void run() noexcept override;

    Engine& engine_;
    Timer timer_;
  };

  void run_or_fail_all(auto&& step) noexcept;
  void for_each_orphan(ContextId context, auto&& visit);

  Runtime runtime_;
  memory::Heap heap_;
  link::RequestPool requests_;
  adapter::AdapterSet adapters_{heap_, runtime_};
  EngineContext shared_;
  PeerTable peers_{shared_};
  Trim trim_{*this};
  bool forceful_ = false;
};

}  // namespace sluice::protocol

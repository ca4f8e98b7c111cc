#include "method/instance.hpp"

#include <mutex>
#include <thread>
#include <utility>

#include "method/address.hpp"
#include "method/host.hpp"

namespace sluice::method {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestLastSends = 1s;
constexpr Duration kLongestGoodbyes = 700ms;
constexpr Duration kLongestExit = 500ms;
constexpr Duration kLookAgain = 1ms;

}  // namespace

Result<std::unique_ptr<Instance>> Instance::start(const Scheme& scheme, Options options,
                                                  std::optional<Listening> listening) {
  auto instance = std::make_unique<Instance>(scheme, std::move(options), std::move(listening));
  const std::scoped_lock lock{instance->shared_};
  return instance->shared_.open_descriptors()
      .and_then([&] { return instance->engine().adapters().preferred(); })
      .and_then([&](const adapter::AdapterPort& where) {
        instance->port_name_ = where.port.name;
        return instance->start_control(true);
      })
      .map([&] { return std::move(instance); });
}

Instance::Instance(const Scheme& scheme, Options options, std::optional<Listening> listening)
    : scheme_{scheme},
      listening_{std::move(listening)},
      shared_{clock_, std::move(options), write_to_host_log} {
  if (host_makes_exchanges()) engine().follow_exchanges();
}

Status Instance::start_control(bool must_listen) {
  auto control = connect::ControlThread::create(shared_, *scheme_.make_transport);
  if (!control) return forward_failure(control);
  if (listening_) {
    Status listens =
        (*control)->switchboard().listen(listening_->where, listening_->only_named_host);
    if (!listens && must_listen) return listens;
    if (!listens) log().write(LogLevel::warning, "after a fork: {}", listens.error().message);
  }
  if (const Status opened = (*control)->status_socket().open(scheme_.name); !opened) {
    log().write(LogLevel::info, "{}", opened.error().message);
  }
  return (*control)->start().map([&] { control_ = std::move(*control); });
}

void Instance::linger(Duration most, auto&& done) {
  const Instant deadline = clock_.now() + most;
  while (!done() && clock_.now() < deadline) {
    control_->cover_if_held_up();
    shared_.wait(kLookAgain, done);
  }
}

Instance::~Instance() {
  if (control_) {
    {
      const std::scoped_lock lock{shared_};
      linger(kLongestLastSends, [&] { return !engine().has_unsent(); });
      control_->switchboard().stop_listening();
      engine().close_links();
      engine().settle();
      linger(kLongestGoodbyes, [&] { return !engine().peers().any_session(); });
    }
    control_->stop();
    control_.reset();
  }
  for (const protocol::Peer& peer : engine().peers()) {
    if (peer.address() != nullptr) Address::from(peer.address()).peer = nullptr;
  }
}

// exit() may have been called from a signal handler, by a thread that holds the lock.
void Instance::before_exit() {
  for (const Instant deadline = clock_.now() + kLongestExit; clock_.now() < deadline;) {
    if (const std::unique_lock lock{shared_, std::try_to_lock}) {
      if (!control_) return;
      engine().poll();
      if (engine().confirm_sends()) return;
    }
    std::this_thread::sleep_for(100us);
  }
}

void Instance::before_fork() {
  shared_.before_fork();
  if (control_) control_->switchboard().before_fork();
}

void Instance::after_fork_in_parent() {
  if (control_) control_->switchboard().after_fork_in_parent();
  shared_.after_fork_in_parent();
}

// Most children only exec, so nothing is started here.
void Instance::after_fork_in_child() {
  shared_.after_fork_in_child();
  if (control_) control_->after_fork_in_child();
  control_.reset();
  control_runs_ = false;
}

void Instance::make_do_without_control() noexcept {
  if (!control_) revive();
  control_runs_ = control_ && !control_->cover_if_held_up();
}

void Instance::revive() noexcept try {
  engine().fail_inherited();
  const Status started = shared_.open_descriptors().and_then([&] { return start_control(false); });
  if (started) return;
  log().write(LogLevel::error, "cannot start after a fork: {}", started.error().message);
} catch (const std::exception& thrown) {
  log().write(LogLevel::error, "cannot start after a fork: {}", thrown.what());
}

}  // namespace sluice::method

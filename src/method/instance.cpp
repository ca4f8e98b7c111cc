#include "method/instance.hpp"

#include <mutex>
#include <thread>
#include <utility>

#include "base/assert.hpp"
#include "base/uncancellable.hpp"
#include "connect/pairing.hpp"
#include "host/callbacks.hpp"
#include "method/address.hpp"
#include "method/loans.hpp"
#include "progress/thread.hpp"

namespace sluice::method {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestLastSends = 1s;
constexpr Duration kLongestGoodbyes = 700ms;
constexpr Duration kLongestExit = 500ms;
constexpr Duration kLookAgain = 1ms;

// rdma_cm finds the port, the GID and the partition by itself.
Options for_scheme(Options options, std::string_view scheme) {
  if (scheme == "rdma") {
    options.ib_port = options.gid_index = std::nullopt;
    options.pkey = std::nullopt;
  }
  return options;
}

}  // namespace

Result<std::unique_ptr<Instance>> Instance::start(const Scheme& scheme, Options options,
                                                  std::optional<Listening> listening) {
  auto instance = std::make_unique<Instance>(scheme, std::move(options), std::move(listening));
  const std::scoped_lock lock{instance->shared_};
  return instance->shared_.open_descriptors()
      .and_then([&] { return instance->open_first_port(); })
      .and_then([&] { return instance->start_control(true); })
      .map([&] { return std::move(instance); });
}

Instance::Instance(const Scheme& scheme, Options options, std::optional<Listening> listening)
    : scheme_{scheme},
      listening_{std::move(listening)},
      shared_{clock_, for_scheme(std::move(options), scheme.name), host::write_to_log} {
  if (host::makes_exchanges()) exchanges_.emplace(engine());
  tell_loans_to(engine().heap());
}

// Without asking a name server, which a server has no other need of.
std::optional<IpAddress> Instance::listening_address() const {
  if (!listening_) return std::nullopt;
  if (!listening_->only_named_host) return IpAddress::parse(listening_->where.host);
  const auto found = connect::resolve(listening_->where);
  return found && !found->empty() ? std::optional{found->front().endpoint().address} : std::nullopt;
}

// What cannot work is better said now than at the first connection. A server waits for a port that
// is down. A client does not, so that BMI can go on to a tcp:// address.
Status Instance::open_first_port() {
  const Options& options = engine().runtime().options;
  const auto table = engine().adapters().ports();
  if (!table) return forward_failure(table);

  const verbs::Port* port = nullptr;
  if (const auto usable = verbs::usable_ports(**table, options)) {
    const auto address = listening_address();
    port = address ? &closest_port(*usable, connect::candidates_of(*usable, options, *address))
                   : usable->front();
  } else {
    const auto& [code, message] = usable.error();
    if (listening_) port = verbs::awaited_port(**table, options);
    if (port == nullptr) {
      return failure(code == Errc::network_down ? Errc::no_device : code, "{}", message);
    }
    log().write(LogLevel::warning, "{}; {}:// will serve once {} is up", message, scheme_.name,
                port->name);
  }
  for (const std::string& name : verbs::unknown_devices(**table, options)) {
    log().write(LogLevel::warning, "device lists {}, and no RDMA port has that name now",
                printable(name));
  }
  port_name_ = port->name;
  return engine().adapters().named(port->device).map([](const auto&) {});
}

Status Instance::start_control(bool must_listen) {
  auto control = connect::ControlThread::create(shared_, *scheme_.make_transport);
  if (!control) return forward_failure(control);
  if (listening_) {
    Status listens = (*control)->manager().listen(listening_->where, listening_->only_named_host);
    if (!listens && must_listen) return listens;
    if (!listens) log().write(LogLevel::warning, "after a fork: {}", listens.error().message);
  }
  if (const Status opened = (*control)->open_services(scheme_.name); !opened) {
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

void Instance::say_goodbye() {
  const std::scoped_lock lock{shared_};
  linger(kLongestLastSends, [&] { return !engine().has_unsent(); });
  control_->manager().stop_listening();
  engine().close_links();
  engine().settle();
  linger(kLongestGoodbyes, [&] { return !engine().peers().any_session(); });
}

void Instance::stop(std::unique_ptr<Instance> instance) noexcept {
  if (!instance) return;
  connect::ControlThread* const control = instance->control_.get();
  if (control != nullptr) {
    static_cast<void>(attempt([&] { instance->say_goodbye(); }));  // Else it is only abrupt.
    control->stop();
  }
  instance->shared_.dismiss_crew();
  for (const protocol::Peer& peer : instance->engine().peers()) {
    if (peer.address() != nullptr) Address::from(peer.address()).peer = nullptr;
  }
  if (control == nullptr || !control->manager().transport().would_block()) return;

  // A thread of its own waits instead. The names that the next initialize needs are freed first.
  control->manager().transport().close_listeners();
  control->close_services();
  auto closer = attempt([&] {
    return progress::start_thread(
        "sluice-close",
        [owner = std::shared_ptr{std::move(instance)}]() mutable { owner.reset(); });
  });
  if (closer) closer->detach();
}

// exit() may have been called from a signal handler, by a thread that holds the lock.
void Instance::before_exit() {
  for (const Instant deadline = clock_.now() + kLongestExit; clock_.now() < deadline;) {
    if (const std::unique_lock lock{shared_, std::try_to_lock}) {
      if (!control_) return;
      engine().adapters().poll();
      if (engine().confirm_sends()) return;
    }
    std::this_thread::sleep_for(100us);
  }
}

void Instance::before_fork() {
  shared_.before_fork();
  if (control_) control_->manager().before_fork();
}

void Instance::after_fork_in_parent() {
  if (control_) control_->manager().after_fork_in_parent();
  shared_.after_fork_in_parent();
}

// Most children only exec, so nothing is started here.
void Instance::after_fork_in_child() {
  shared_.after_fork_in_child();
  if (control_) control_->after_fork_in_child();
  control_.reset();
  control_runs_ = false;
}

void Instance::restart_or_drive_loop() noexcept {
  const Uncancellable uncancellable;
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

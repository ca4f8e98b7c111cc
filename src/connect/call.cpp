#include "connect/call.hpp"

#include <algorithm>
#include <utility>

#include "connect/switchboard.hpp"

namespace sluice::connect {
namespace {

constexpr Duration kLeastPatience = std::chrono::seconds{1};

}  // namespace

Call::Call(Switchboard& switchboard, std::optional<protocol::SessionId> session)
    : switchboard_{switchboard},
      session_{session},
      began_{engine().basics().timers.now()},
      deadline_{[this] {
        fail({Errc::timed_out,
              text("no answer for {} ms", in_ms(engine().basics().timers.now() - began_))});
      }} {
  engine().basics().timers.start(deadline_,
                                 std::max<Duration>(options().peer_timeout, kLeastPatience));
}

protocol::Engine& Call::engine() const { return switchboard_.engine(); }

Task<> Call::supervise(Task<> body) {
  try {
    co_await body;
    switchboard_.end(*this);
  } catch (const CallError& thrown) {
    fail(thrown.error);
  } catch (const std::exception& thrown) {
    fail({Errc::no_memory, thrown.what()});
  }
}

void Call::fail(const Error& error) {
  switchboard_.end(*this);
  const Error placed{error.code,
                     established_ ? error.message : text("{}, while {}", error.message, step_)};
  if (session_) {
    engine().peers().on_lost(*session_, placed);
    return;
  }
  ++engine().basics().counters[Counter::refused_peers];
  engine().basics().log.write(LogLevel::warning, "dropped a connection from {}: {}",
                              remote_.to_string(), placed.message);
}

void Call::admit() {
  must(switchboard_.check_room());
  admitted_ = true;
}

Task<> Call::on_worker(std::function<Status()> work) {
  const auto result = std::make_shared<Status>(failure(Errc::no_memory, "no memory"));
  Workers::Run run{switchboard_.path_workers(),
                   [result, work = std::move(work)] { *result = work(); }};
  co_await run;
  must(*result);
}

Task<std::unique_ptr<link::Link>> Call::off_thread(std::unique_ptr<link::Link> link,
                                                   std::function<Status(ibv_qp&)> connect) {
  set_step("connecting the queue pair");
  const auto lent = std::make_shared<std::unique_ptr<link::Link>>(std::move(link));
  Task<> connected = on_worker(
      [lent, connect = std::move(connect)] { return connect((*lent)->queue_pair().handle()); });
  co_await connected;
  co_return std::move(*lent);
}

void Call::establish(std::unique_ptr<link::Link> link, const wire::Dialect& dialect,
                     std::uint32_t largest_write_bytes) {
  protocol::Connection connection{std::move(link), dialect, largest_write_bytes, remote_};
  if (session_) {
    engine().peers().on_dialed(*session_, std::move(connection));
  } else {
    session_ = must(engine().peers().on_accepted(std::move(connection)));
    switchboard_.on_accepted(*this, *session_);
  }
  established_ = true;
  deadline_.stop();
}

}  // namespace sluice::connect

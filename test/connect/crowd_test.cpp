// Real handshakes with a server whose clock stands still, so that who waits for a turn stays out.
#include <gtest/gtest.h>
#include <unistd.h>

#include <mutex>
#include <thread>

#include "connect/control_thread.hpp"
#include "connect/transports.hpp"
#include "test/support/manual_clock.hpp"

namespace sluice::connect {
namespace {

using namespace std::chrono_literals;

// A listening engine with its control thread.
class Station : Immovable {
 public:
  Station(const Clock& clock, ConnectionManager::MakeTransport& make_transport)
      : shared{clock, parse_options("peer_timeout_ms=600000,rails=1", "").value().options,
               [](LogLevel, std::string_view) {}} {
    const std::scoped_lock lock{shared};
    EXPECT_TRUE(shared.open_descriptors());
    control_ = ControlThread::create(shared, make_transport).value();
    Status listens = control_->manager().listen(address, true);
    for (int tries = 100; !listens && tries > 0; --tries) {
      ++address.port;
      listens = control_->manager().listen(address, true);
    }
    must(listens);  // Throws, so that no test dials a port that is another's.
    EXPECT_TRUE(control_->start());
  }
  ~Station() { control_->stop(); }

  void dial(const HostPort& server) {
    const std::scoped_lock lock{shared};
    shared.engine()
        .peers()
        .look_up(server, nullptr)
        .post({{nullptr, 0}, nullptr, 0, protocol::Kind::send_unexpected, 0});
  }
  std::size_t accepted() {
    const std::scoped_lock lock{shared};
    return shared.engine().peers().accepted_count();
  }
  // These two need the lock.
  session::Session& first_session() { return *shared.engine().peers().begin()->session(); }
  void break_first_link() { first_session().main_rail().fence({Errc::io, "a test broke it"}); }

  testing::AssertionResult comes_to(auto&& is_so) {
    for (const auto limit = std::chrono::steady_clock::now() + 60s;
         std::chrono::steady_clock::now() < limit; std::this_thread::sleep_for(1ms)) {
      const std::scoped_lock lock{shared};
      shared.progress();
      if (is_so(shared.engine())) return testing::AssertionSuccess();
    }
    return testing::AssertionFailure();
  }

  progress::SharedEngine shared;
  HostPort address{"127.0.0.1", static_cast<std::uint16_t>(20'000 + (getpid() % 10'000))};

 private:
  std::unique_ptr<ControlThread> control_;
};

auto has_accepted(std::size_t peers) {
  return [peers](protocol::Engine& engine) { return engine.peers().accepted_count() >= peers; };
}

using Crowd = testing::TestWithParam<ConnectionManager::MakeTransport*>;
INSTANTIATE_TEST_SUITE_P(Schemes, Crowd, testing::Values(make_tcp_transport, make_cm_transport),
                         [](const auto& each) { return each.index == 0 ? "ib" : "rdma"; });

TEST_P(Crowd, WaitsItsTurnWhileARedialPasses) {
  constexpr std::size_t kAtOnce = Turnstile::kBurst;
  constexpr std::size_t kBehind = 4;
  test::ManualClock held;
  const test::ManualClock never;  // Their handshakes cannot time out.
  Station server{held, *GetParam()};
  Station member{never, *GetParam()};
  Station crowd{never, *GetParam()};
  member.dial(server.address);
  ASSERT_TRUE(server.comes_to(
      [](protocol::Engine& engine) { return engine.mailroom().unexpected_arrivals() == 1; }));

  std::unique_lock member_is_held{member.shared};
  {
    const std::scoped_lock lock{server.shared};
    server.break_first_link();
  }
  ASSERT_TRUE(server.comes_to([&](protocol::Engine& /*engine*/) {
    held.advance(Turnstile::kGap);
    return server.first_session().link() == nullptr;
  }));
  for (std::size_t i = 0; i < kAtOnce + kBehind; ++i) crowd.dial(server.address);
  ASSERT_TRUE(server.comes_to(has_accepted(1 + kAtOnce)));

  member.break_first_link();
  member_is_held.unlock();
  ASSERT_TRUE(server.comes_to([&](protocol::Engine& engine) {
    const std::scoped_lock lock{member.shared};
    member.shared.progress();
    return engine.counters()[Counter::resumes] == 1;
  }));
  EXPECT_EQ(server.accepted(), 1 + kAtOnce);

  held.advance(kBehind * Turnstile::kGap);
  EXPECT_TRUE(server.comes_to(has_accepted(1 + kAtOnce + kBehind)));
}

}  // namespace
}  // namespace sluice::connect

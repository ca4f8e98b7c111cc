#include "cli/doctor/endpoint.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include "connect/transports.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr wire::Tag kUnansweredTag = 1;
constexpr wire::Tag kTransferTag = 2;
constexpr std::string_view kRedialling = "; redialling";

Options with_warnings(Options options) {
  options.log = LogLevel::warning;
  return options;
}

protocol::Posting posting_of(protocol::Kind kind, wire::Tag tag, std::span<std::byte> buffer) {
  return {{buffer.data(), buffer.size()}, nullptr, tag, kind, 0};
}

}  // namespace

Endpoint::Endpoint(Options options)
    : shared_{clock_, with_warnings(std::move(options)), [this](LogLevel, std::string_view line) {
                const std::scoped_lock lock{log_mutex_};
                latest_complaint_ = line;
                if (first_loss_.empty() && line.ends_with(kRedialling)) first_loss_ = line;
              }} {}

Endpoint::~Endpoint() {
  if (control_) {
    control_->manager().stop_listening();
    engine().close_links();
    engine().settle();
    wait_until([&] { return !engine().peers().any_session(); });
  }
  lock_.unlock();
  if (control_) control_->stop();
}

std::string Endpoint::take_complaint() {
  const std::scoped_lock lock{log_mutex_};
  return std::exchange(latest_complaint_, {});
}

Status Endpoint::start(std::string_view scheme, const std::optional<HostPort>& listening) {
  return shared_.open_descriptors()
      .and_then([&] { return engine().adapters().preferred(); })
      .and_then([&](const adapter::AdapterPort&) {
        return connect::ControlThread::create(
            shared_, scheme == "ib" ? connect::make_tcp_transport : connect::make_cm_transport);
      })
      .and_then([&](std::unique_ptr<connect::ControlThread> control) {
        const Status listens = listening ? control->manager().listen(*listening, true) : Status{};
        return listens.and_then([&] { return control->start(); }).map([&] {
          control_ = std::move(control);
        });
      });
}

// The engine's own deadlines end every wait well before this one.
bool Endpoint::wait_until(const std::function<bool()>& done) {
  using namespace std::chrono_literals;
  const Instant deadline = clock_.now() + 3 * engine().runtime().options.peer_timeout + 2s;
  while (!done() && clock_.now() < deadline) shared_.wait(2ms, done);
  return done();
}

bool Endpoint::has_first_link(protocol::Peer& peer) {
  return peer.session() != nullptr && peer.session()->flows() &&
         engine().runtime().counters[Counter::lost_links] == 0;
}

// False if the link fails first. The engine says why only once that link has drained.
bool Endpoint::wait_on_first_link(protocol::Peer& peer, const std::function<bool()>& done) {
  if (!wait_until([&] { return !has_first_link(peer) || done(); })) return false;
  if (has_first_link(peer)) return true;
  wait_until([&] {
    const session::Session* const session = peer.session();
    return session == nullptr ||
           (session->is_open() && session->state() != session::SessionState::fencing);
  });
  return false;
}

// The engine logs "what happened to whom: why; what comes next". The caller knows all but why.
sluice::Failure Endpoint::latest_error(Errc code) {
  const std::scoped_lock lock{log_mutex_};
  std::string_view why = first_loss_.empty() ? latest_complaint_ : first_loss_;
  if (why.empty()) return failure(code, "the peer has stopped answering");
  if (const std::size_t colon = why.find(": "); colon != why.npos) why.remove_prefix(colon + 2);
  const std::size_t end = std::min({why.find("; the next post"), why.find("; the peer may"),
                                    why.find(kRedialling), why.find("; waiting for the peer")});
  return failure(code, "{}", why.substr(0, end));
}

// A receive makes the engine connect. It stays posted, so that any end of the link is logged.
Result<protocol::Peer*> Endpoint::dial(const HostPort& where) {
  protocol::Peer& peer = engine().peers().look_up(where, nullptr);
  const protocol::Operation& receive =
      *peer.post(posting_of(protocol::Kind::receive, kUnansweredTag, {}));
  wait_until([&] { return receive.finished || peer.session() != nullptr; });
  if (peer.session() == nullptr) return latest_error(receive.outcome);
  if (!wait_on_first_link(peer, [] { return true; })) return latest_error(Errc::unreachable);
  return &peer;
}

// Both dialects ignore what follows the header of a credit message.
Result<sluice::Duration> Endpoint::ping(protocol::Peer& peer, std::size_t bytes) {
  const auto padded_credit = [](wire::Space space) {
    std::ranges::fill(space, std::byte{});
    wire::store(space, wire::header(wire::Type::credit));
  };
  const Instant began = clock_.now();
  link::WorkRequest* const request =
      has_first_link(peer)
          ? peer.session()->link()->send(bytes, link::Priority::control, padded_credit)
          : nullptr;
  if (request != nullptr) {
    request->signal();
    peer.session()->link()->flush();
  }
  const bool answered = wait_on_first_link(peer, [&] { return peer.session()->link()->confirm(); });
  if (request == nullptr || !answered) return latest_error(Errc::unreachable);
  return clock_.now() - began;
}

std::vector<session::RailReport> Endpoint::try_rails(protocol::Peer& peer) {
  wait_until([&] { return peer.rails() == nullptr || peer.rails()->try_all(); });
  return peer.rails() != nullptr ? peer.rails()->report() : std::vector<session::RailReport>{};
}

Status Endpoint::send_to_self(protocol::Peer& peer, std::size_t bytes) {
  const auto other_end = std::ranges::find_if(
      engine().peers(), [](const protocol::Peer& any) { return !any.destination(); });
  if (other_end == engine().peers().end()) return latest_error(Errc::reset);

  sent_.resize(bytes);
  std::ranges::generate(
      sent_, [noise = std::minstd_rand{}]() mutable { return static_cast<std::byte>(noise()); });
  received_.assign(bytes, std::byte{});
  const protocol::Operation& receive =
      *other_end->post(posting_of(protocol::Kind::receive, kTransferTag, received_));
  const protocol::Operation* const send =
      peer.post(posting_of(protocol::Kind::send, kTransferTag, sent_));
  engine().settle();
  const bool ended = wait_on_first_link(
      peer, [&] { return receive.finished && (send == nullptr || send->finished); });
  if (!ended || receive.outcome != Errc::none) return latest_error(receive.outcome);
  if (received_ != sent_) return failure(Errc::io, "the bytes that arrived are not those sent");
  return {};
}

}  // namespace sluice::cli::doctor

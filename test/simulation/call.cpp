#include "test/simulation/call.hpp"

#include <utility>

#include "test/simulation/violation.hpp"

namespace sluice::simulation {

using State = End::State;

End& End::other() const { return this == &call.dialer ? call.acceptor : call.dialer; }

void End::hang_up() {
  if (over()) return;
  call.world_.trace("{} ends call {}", node.name(), call.number());
  call.world_.coverage.mark("state: handshake failed", state == State::shaking);
  call.world_.coverage.mark("state: link ended in a job",
                            state == State::linked && node.has_jobs());
  if (call.whole() && !call.may_end()) call.ended_without_cause_ = this;
  state = State::over;
  over_at = call.world_.now();
  for (Dial& dial : call.dials_) {
    if (this == &call.dialer || &dial == &call.dials_.front() || dial.is_watched_by(*this)) {
      dial.close(*this);
    }
  }
}

void End::take_dialed(protocol::Connection connection) {
  const bool first = state == State::shaking;
  if (first && address->linked_end != nullptr) node.take_all_unexpected();
  node.engine().peers().on_dialed(*session, std::move(connection));
  if (!first || over()) return;
  address->linked_end = this;
  state = State::linked;
  linked_at = call.world_.now();
  ++call.ends_linked_;
  call.world_.coverage.mark("run: stock connection", !call.native_);
  call.world_.coverage.mark("run: version 1 connection", call.native_ && !call.resumes_);
  call.world_.coverage.mark("run: resumable connection", call.resumes_);
}

Status End::take_accepted(protocol::Connection connection) {
  return node.engine().peers().on_accepted(std::move(connection)).map([&](protocol::SessionId id) {
    if (state == State::linked) {
      if (id != session) violate("wrong session", "a redial of call {} got another", call.number());
      return;
    }
    session = id;
    node.watch(id, *this);
    state = State::linked;
    linked_at = call.world_.now();
    ++call.ends_linked_;
  });
}

void End::report(protocol::Loss loss, const Error& error) const {
  if (session) node.engine().peers().on_lost(*session, loss, error);
}

Call::Call(World& world, std::size_t number, Address& from, protocol::SessionId session)
    : dialer{*this, from.node},
      acceptor{*this, *from.destination},
      world_{world},
      number_{number},
      began_{world.now()},
      native_{!dialer.node.options().stock_dialect && !acceptor.node.options().stock_dialect},
      resumes_{native_ && dialer.node.wire_version() > 1 && acceptor.node.wire_version() > 1},
      outage_began_{began_},
      excused_{!acceptor.node.listening() || began_ <= std::max(dialer.node.one_rail_out_until,
                                                                acceptor.node.one_rail_out_until)} {
  world_.trace("{} dials {}: call {}", dialer.node.name(), acceptor.node.name(), number_);
  dialer.address = &from;
  dialer.session = session;
  dialer.node.watch(session, dialer);
  wire::Identity identity;
  for (std::uint8_t& byte : identity.secret) byte = static_cast<std::uint8_t>(world.random.next());
  dials_.emplace_back(world_, *this, session::Redial{identity});
}

bool Call::step() {
  if (dialer.node.cable_cut || acceptor.node.cable_cut) return false;
  // Each dial has a socket of its own, so a later one can overtake an earlier.
  const auto steps = [](Dial& dial) { return dial.step(); };
  const bool newest_first = dials_.size() > 1 && world_.random.one_in(2);
  if (!(newest_first ? std::any_of(dials_.rbegin(), dials_.rend(), steps)
                     : std::ranges::any_of(dials_, steps))) {
    return false;
  }
  for (Node* node : {&dialer.node, &acceptor.node}) {
    if (node->running()) node->engine().settle();
  }
  return true;
}

void Call::redial(const session::Redial& request) {
  world_.trace("{} redials call {}: dial {}.{} {} {}", dialer.node.name(), number_,
               request.identity.generation, request.identity.rail,
               request.route ? request.route->ports().ours : "",
               request.route ? request.route->ports().theirs : "");
  lost_link_in_outage_ = lost_link_in_outage_ || !request.identity.is_side();
  dials_.remove_if([&](const Dial& dial) { return &dial != &dials_.front() && dial.finished(); });
  dials_.emplace_back(world_, *this, request);
}

void Call::let_go_of_side(const End& end, std::uint32_t number) {
  for (Dial& dial : dials_) {
    if (dial.side_number() == number) dial.close(end);
  }
}

void Call::on_one_rail_out() {
  if (dialer.node.plugs().size() < 2 || acceptor.node.plugs().size() < 2 ||
      dialer.node.rails(dialer).empty())
    excuse();
}

void Call::ask_for_redial() {
  lost_link_in_outage_ = true;
  for (Dial& dial : dials_) {
    if (dial.is_watched_by(acceptor)) dial.ask_for_redial();
  }
}

void Call::close_dials_before(const Dial& newest, const End& end) {
  for (Dial& dial : dials_) {
    if (&dial != &newest && dial.is_watched_by(end)) dial.close(end);
  }
}

void Call::on_life_ending(const Node& node) {
  for (End* end : {&dialer, &acceptor}) {
    if (&end->node != &node) continue;
    excuse();
    if (end->state != State::unaware) end->hang_up();
    for (Dial& dial : dials_) dial.close(*end);
  }
}

bool Call::troubled() const {
  return began_ <= std::max(dialer.node.troubled_until, acceptor.node.troubled_until) ||
         (!rides_out_outages() &&
          began_ <= std::max(dialer.node.links_may_fail_until, acceptor.node.links_may_fail_until));
}

Instant Call::outage_end() const {
  return std::max(dialer.node.outage_until, acceptor.node.outage_until);
}

// Faults add up to one outage until both ends have a link again.
void Call::on_outage() {
  if (world_.now() <= outage_end() || !dialer.node.flows(dialer) || !acceptor.node.flows(acceptor))
    return;
  outage_began_ = world_.now();
  lost_link_in_outage_ = false;
}

bool Call::may_end() const {
  if (excused_ || troubled() || (cancelled_ && !native_)) return true;
  const Duration outage = std::min(outage_end(), world_.now()) - outage_began_;
  if (lost_link_in_outage_ && outage >= dialer.node.options().peer_timeout) return true;
  const auto excuses = [&](Node& node) {
    if (node.destroys_have_failed) return true;
    const bool has_deadline = !rides_out_outages() && (cancelled_ || acceptor.address == nullptr);
    if (has_deadline && began_ <= node.slowed_until) return true;
    // What waits behind a full budget for a whole timeout ends its link.
    return node.alive() && world_.now() - began_ >= node.options().peer_timeout &&
           node.count(Counter::holds) + node.count(Counter::memory_waits) > 0;
  };
  // The stock dialect cannot say that a credit promises no buffer.
  const auto left_unready = [&](const Node& sender, const Node& receiver) {
    return !native_ && began_ <= receiver.slowed_until && sender.alive() &&
           sender.may_meet_unready_receiver && sender.adapter_counts().rnr_events > 0;
  };
  return excuses(dialer.node) || excuses(acceptor.node) ||
         left_unready(dialer.node, acceptor.node) || left_unready(acceptor.node, dialer.node);
}

void Call::check() const {
  if (ended_without_cause_ != nullptr) {
    violate("needless failure", "{} ended call {}, which no fault had touched",
            ended_without_cause_->node.name(), number_);
  }
  // A goodbye has half a second of its own, which shows when the timeout is short.
  const bool closing =
      closed_ || began_ <= std::max(dialer.node.farewell_at, acceptor.node.farewell_at);
  for (const End* end : {&dialer, &acceptor}) {
    if (end->state != State::linked || !end->other().over() || !end->node.running()) continue;
    if (world_.adapter_has_stalled && end->node.probes_on_overdraft(*end)) continue;
    // A cut cable can hold a handshake's last word until long after its sender has died.
    const Instant since =
        std::max({end->other().over_at, end->linked_at, end->node.running_since()});
    const Duration grace = std::chrono::milliseconds{closing ? 500 : 0};
    const int timeouts = world_.timeouts_to_notice_death();
    if (world_.now() - since > (timeouts * end->node.options().peer_timeout) + grace) {
      violate("death unnoticed", "{} keeps call {}, whose other end has been gone for {} ms",
              end->node.name(), number_, in_ms(world_.now() - since));
    }
  }
}

}  // namespace sluice::simulation

#include "protocol/inbound.hpp"

#include <algorithm>
#include <utility>

#include "protocol/peer.hpp"

namespace sluice::protocol {

Inbound::Grant::Grant(Inbound& owner, Rail& on, memory::Target exposed, std::size_t at,
                      Share::Lease share_lease)
    : transfer{owner},
      rail{&on},
      target{std::move(exposed)},
      offset{at},
      lease{std::move(share_lease)},
      booking{on.book(target.bytes(), owner.shared_.runtime.timers.now())},
      window{target.exposure().has_window() ? Window::to_bind : Window::none} {}

bool Inbound::Grant::post() {
  link::Link& link = *rail->link();
  const memory::Exposure& exposure = target.exposure();
  if (window == Window::to_bind) {
    if (!link.post_local(*this, [&](ibv_send_wr& bind) { exposure.describe_bind(bind); }))
      return false;
    window = Window::binding;
    ++transfer.shared_.runtime.counters[Counter::window_binds];
    return true;
  }
  if (window == Window::to_close) {
    if (!link.post_local(*this, [&](ibv_send_wr& end) { exposure.describe_invalidation(end); }))
      return false;
    window = Window::closing;
  } else {
    const bool peer_closes = exposure.has_window() && link.dialect().peer_invalidates;
    if (!rail->send_grant({transfer.id_, offset, peer_closes, exposure.range()})) return false;
    state = State::open;
  }
  hook.unlink();
  return true;
}

void Inbound::Grant::on_retired() {
  if (window == Window::closing) {
    note_window_closed();
  } else {
    window = window == Window::binding ? Window::bound : Window::none;
    close_window_if_due();
  }
  if (is_over() && !awaits_adapter()) transfer.schedule();
}

// One that the peer has left open would otherwise be destroyed, which is as slow as a registration.
void Inbound::Grant::close_window_if_due() {
  if (state != State::filled || window != Window::bound || !rail->carries()) return;
  window = Window::to_close;
  rail->queue_first(*this);
}

void Inbound::Grant::distrust_window() {
  window = window == Window::binding ? Window::doubtful : Window::none;
}

void Inbound::Grant::note_window_closed() {
  window = Window::none;
  target.exposure().note_invalidated();
}

void Inbound::Grant::close(State how) {
  SLUICE_ASSERT(!is_over());
  state = how;
  hook.unlink();
  booking.reset();
  how == State::filled ? transfer.gaps_.on_filled()
                       : transfer.gaps_.put_back({offset, target.bytes()});
  transfer.schedule();
}

Inbound::Inbound(Peer& peer, Share& share, TransferTable& table, const wire::Request& request,
                 Operation& receive)
    : Transfer{peer, share, receive.posting.buffers, request.id, request.bytes},
      table_{table},
      gaps_{bytes_} {
  table_.push(*this, key_of(id_));
  take_receive(receive);
}

Inbound::Inbound(Peer& peer, Share& share, TransferTable& table, const wire::Request& request,
                 std::unique_ptr<ReadAhead> ahead)
    : Transfer{peer, share, ahead->room(), request.id, request.bytes},
      table_{table},
      ahead_{std::move(ahead)},
      gaps_{bytes_} {
  table_.push(*this, key_of(id_));
  schedule();
}

Inbound::~Inbound() { table_.erase(*this); }

void Inbound::take_receive(Operation& receive) {
  serve(receive);
  schedule();
  if (bytes_ > receive.posting.buffers.bytes()) reject(Errc::message_too_large);
  conclude_if_settled();
}

bool Inbound::has_open_grant() const {
  return std::ranges::find(grants_, Grant::State::open, &Grant::state) != grants_.end();
}

void Inbound::withdraw_if(auto&& unwanted) {
  for (Grant& grant : grants_) {
    if (!grant.is_over() && unwanted(grant)) grant.close(Grant::State::withdrawn);
  }
}

// Grants move from list to list whole, so that letting go of memory never needs any.
Job* Inbound::plan() {
  if (is_delivery_due()) {
    ahead_->deliver_to(operation().posting.buffers);
    return ahead_.get();
  }
  TargetJob& job = job_.emplace(shared_.heap);
  for (auto next = grants_.begin(); next != grants_.end();) {
    const auto grant = next++;
    if (!grant->is_over() || grant->awaits_adapter()) continue;
    // Not left to the job: the link could end meanwhile, and a bound window would hold its QP.
    grant->target.exposure().destroy_window();
    grant->lease.reset();
    job.closed.splice(job.closed.end(), grants_, grant);
  }
  job.unwanted.swap(unwanted_);
  if (!gaps_.empty() && !rejection_ && !concluded()) plan_stretch(job);
  job.releases = !job.closed.empty() || job.unwanted;
  if (job.releases || job.stretch) return &job;
  job_.reset();
  return nullptr;
}

// The rail is booked now, so that the transfers which are planned next go elsewhere.
void Inbound::plan_stretch(TargetJob& job) {
  session::Session& session = *peer_.session();
  const Extent gap = gaps_.first();
  const auto [rail, bytes] = claimed_rail() != nullptr
                                 ? session::Placement{claimed_rail(), gap.bytes}
                                 : session.place(gap.bytes, table_.keys());
  if (rail == nullptr || !rail->carries()) return;
  job.rules = {session.grants_whole(), ahead_ ? 0 : copy_limit_on(*rail)};
  job.stretch = claim_stretch(*rail, {gap.offset, bytes},
                              session.grants_whole() ? Share::Cut::whole : Share::Cut::in_steps);
  if (!job.stretch) return;
  job.planned = shared_.runtime.timers.now();
  booking_ = rail->book(job.stretch->bytes, job.planned);
}

void Inbound::TargetJob::run() noexcept {
  for (Grant& grant : closed) {
    if (grant.state == Grant::State::filled) grant.target.deliver(heap);
  }
  closed.clear();
  unwanted.reset();
  if (!stretch) return;
  const auto expose = [&](std::size_t bytes) {
    return memory::Target::expose(heap, stretch->domain, stretch->cursor, bytes, rules);
  };
  exposed = rules.all_at_once
                ? try_for_memory([&] { return expose(stretch->bytes); })
                : try_for_step(heap.budget(), memory::PinUse::granting, stretch->bytes, expose);
}

void Inbound::finish() {
  if (ahead_ && ahead_->is_being_delivered()) ahead_.reset();
  if (job_) {
    // If a key could not be revoked, the queue pairs that could use it stop before the report.
    shared_.adapters.for_each(&adapter::Adapter::fail_if_leaking);
    auto& exposed = job_->exposed;
    if (job_->releases || (exposed && *exposed)) shared_.scheduler.on_memory_moved();
    if (booking_ && exposed && *exposed)
      booking_->on_exposed(shared_.runtime.timers.now() - job_->planned);
    if (exposed) take_up(*exposed, job_->stretch.value().offset);
    booking_.reset();
    job_.reset();
  }
  if (is_delivery_due()) {
    schedule();
  } else if (!holds_memory()) {
    report_if_concluded();
  }
}

void Inbound::take_up(Result<memory::Target>& exposed, std::size_t offset) {
  if (!wants_stretch() || rejection_) {
    if (exposed) unwanted_ = std::move(*exposed);
    schedule();
  } else if (exposed) {
    const Status added = attempt([&] { add_grant(std::move(*exposed), offset); });
    if (!added && !leave_for_receive()) reject(give_up(added.error()));
  } else if (!leave_for_receive()) {
    if (const auto code = wait_or_give_up(exposed.error(), memory::PinUse::granting)) reject(*code);
  }
}

// Reading ahead must not fail a message, or wait for memory that others need.
bool Inbound::leave_for_receive() {
  if (has_operation()) return false;
  drop_claim();
  return true;
}

void Inbound::add_grant(memory::Target target, std::size_t offset) {
  Rail& rail = *claimed_rail();
  std::list<Grant> added;
  Grant& grant = added.emplace_back(*this, rail, std::move(target), offset, take_lease());
  gaps_.take({offset, grant.target.bytes()});
  grants_.splice(grants_.end(), added);
  rail.queue(grant);
  if (!gaps_.empty()) schedule();
}

bool Inbound::post_control(session::Session& session) {
  if (!post_verdict(session)) return false;
  control_hook.unlink();
  if (concluded()) schedule();
  return true;
}

bool Inbound::post_verdict(session::Session& session) {
  if (is_whole()) return session.send_receipt({id_, std::nullopt});
  const wire::StopReason reason = reason_for(rejection_.value());
  return concluded() && session.has_receipts() ? session.send_receipt({id_, reason})
                                               : session.send_rejection({id_, reason});
}

Status Inbound::on_done(const session::Carrier& carrier) {
  const auto grant = std::ranges::find_if(grants_, [&](const Grant& each) {
    return each.state == Grant::State::open && each.rail == &carrier.rail;
  });
  if (grant == grants_.end())
    return failure(Errc::protocol, "the peer finished a write that was not granted");

  // An invalidation proves nothing unless the bind is known to have come before it.
  const bool invalidated = carrier.invalidated_key == grant->target.exposure().range().key;
  if (invalidated && grant->window == Grant::Window::bound) grant->note_window_closed();
  // Soft-RoCE does not report invalidations, and a second one crashes its kernel.
  if (invalidated || carrier.rail.link()->dialect().peer_invalidates) grant->distrust_window();
  carrier.rail.on_arrived(grant->target.bytes(), shared_.runtime.timers.now());
  grant->close(Grant::State::filled);
  grant->close_window_if_due();
  received_bytes_ += grant->target.bytes();
  conclude_if_settled();
  return {};
}

// It follows the last write only on its own link. On another, one may still be on its way.
void Inbound::on_abort(wire::StopReason reason) {
  for (const Grant& grant : grants_) {
    if (grant.state == Grant::State::open && grant.rail->is_side()) {
      grant.rail->fence({Errc::cancelled, "a transfer on it was aborted"});
    }
  }
  control_hook.unlink();
  conclude(rejection_.value_or(code_for(reason)));
}

void Inbound::try_to_cancel() {
  if (!rejection_ && peer_.session()->can_end_early(has_open_grant())) reject(Errc::cancelled);
}

// Open grants stay until the sender has filled them or has answered with an abort.
void Inbound::reject(Errc code) {
  rejection_ = code;
  stop_claiming();
  withdraw_if([](const Grant& grant) { return grant.state == Grant::State::unsent; });
  schedule();
  peer_.queue_control(*this);
  conclude_if_settled();
}

void Inbound::conclude_if_settled() {
  if (concluded() || !has_operation()) return;
  if (is_whole()) {
    control_hook.unlink();  // A rejection that has not left yet came too late.
    shared_.operations.keep_place(operation());
    conclude(Errc::none);
  } else if (rejection_ && !has_open_grant()) {
    conclude(*rejection_);
  }
  if (concluded() && peer_.session()->has_receipts()) peer_.queue_control(*this);
}

void Inbound::on_concluded() {
  table_.erase(*this);
  withdraw_if([](const Grant& /*grant*/) { return true; });
}

bool Inbound::depends_on(const Rail& rail) const {
  return std::ranges::any_of(grants_, [&](const Grant& grant) {
    return grant.rail == &rail && (!grant.is_over() || grant.awaits_adapter());
  });
}

void Inbound::before_link_ends(const Rail& rail) {
  if (booking_.get() == &rail) booking_.reset();
  for (Grant& grant : grants_) {
    if (grant.rail != &rail) continue;
    grant.target.exposure().destroy_window();
    grant.booking.reset();
  }
}

void Inbound::let_go_of(const Rail& rail) {
  withdraw_if([&](const Grant& grant) { return grant.rail == &rail; });
  for (Grant& grant : grants_) {
    if (grant.rail != &rail) continue;
    grant.rail = nullptr;
    grant.hook.unlink();
    grant.window = Grant::Window::none;
  }
}

}  // namespace sluice::protocol

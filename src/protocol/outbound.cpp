#include "protocol/outbound.hpp"

#include <algorithm>
#include <utility>

#include "protocol/peer.hpp"

namespace sluice::protocol {
namespace {

constexpr std::size_t kMostOpenGrants = 64;

}  // namespace

Outbound::Slice::Slice(Outbound& transfer, const Rail& rail, memory::Source source,
                       std::vector<wire::RemoteRange> to, std::optional<Closing> closing,
                       Share::Lease lease)
    : BulkWrite{source.pieces(), std::move(to), closing},
      transfer_{transfer},
      rail_{&rail},
      source_{std::move(source)},
      lease_{std::move(lease)} {}

void Outbound::Slice::detach() {
  hook.unlink();
  lease_.reset();
}

Outbound::Outbound(Peer& peer, Share& share, TransferTable& table, Operation& send,
                   wire::TransferId id)
    : Transfer{peer, share, send.posting.buffers, id, send.posting.buffers.bytes()}, table_{table} {
  serve(send);
  table_.push(*this, key_of(id));
  shared_.scheduler.schedule_when_idle(*this);
}

Outbound::~Outbound() { table_.erase(*this); }

// A receiver that has the last word may grant any bytes. Any other must take them in order, since
// the sender counts them to know when it has finished.
Result<std::size_t> Outbound::bytes_left_from(std::size_t offset) const {
  const bool fits = peer_.session()->has_receipts() ? offset <= bytes_ : offset == granted_bytes_;
  if (fits && grants_.size() < kMostOpenGrants) return bytes_ - offset;
  return failure(Errc::protocol, "the peer granted bytes at {} of {}, with {} grants open", offset,
                 bytes_, grants_.size());
}

Status Outbound::on_grant(const wire::Grant& grant, Rail& rail) {
  const Result<std::size_t> wanted = bytes_left_from(grant.offset);
  if (!wanted) return forward_failure(wanted);
  OpenGrant open{&rail, {grant.offset, 0}};
  std::size_t offered = 0;
  for (std::size_t i = 0; i < grant.ranges.size(); ++i) {
    wire::RemoteRange range = grant.ranges[i];
    offered += range.bytes;
    range.bytes =
        static_cast<std::uint32_t>(std::min<std::size_t>(range.bytes, *wanted - open.extent.bytes));
    if (range.bytes > 0) open.ranges.push_back(range);
    open.extent.bytes += range.bytes;
  }
  const Result<bool> accepted = peer_.session()->accepts_grant(offered, *wanted);
  if (!accepted) return forward_failure(accepted);
  if (!*accepted) {
    conclude(Errc::message_too_large);
    return {};
  }
  if (grant.wants_invalidation) open.key_to_invalidate = open.ranges.front().key;
  std::ranges::reverse(open.ranges);
  if (!is_tied_to_buffers()) rewind();  // They may have been replaced by a copy.
  peer_.session()->on_transfer(bytes_);
  granted_bytes_ += grants_.emplace_back(std::move(open)).extent.bytes;
  schedule();
  return {};
}

// A receiver that has read it ahead can take as long as it likes to confirm it.
bool Outbound::may_await_its_receive() const {
  return may_be_whole() && bytes_ <= memory::PinBudget::kLongestStep && !concluded() &&
         grants_.empty() && slices_.empty() && spent_.empty() && !unwanted_ && !job_;
}

void Outbound::rewind() {
  cursor_ = memory::Cursor{copied_message().value_or(operation().posting.buffers)};
}

void Outbound::drop_if(auto&& unwanted) {
  for (auto next = slices_.begin(); next != slices_.end();) {
    const auto slice = next++;
    if (!unwanted(*slice)) continue;
    slice->detach();
    spent_.splice(spent_.end(), slices_, slice);
    schedule();
  }
}

Job* Outbound::plan() {
  if (!begun() && !concluded() && !early_copy_ &&
      EarlyCopy::is_worthwhile(shared_, operation().posting.buffers)) {
    return &early_copy_.emplace(shared_, operation().posting.buffers);
  }
  SourceJob& job = job_.emplace(shared_.heap);
  job.spent.swap(spent_);
  job.unwanted.swap(unwanted_);
  job.releases = !job.spent.empty() || job.unwanted;
  plan_stretch(job);
  if (job.releases || job.stretch) return &job;
  job_.reset();
  return nullptr;
}

// It serves the earliest grant of the rail that has least to write, and moves that to the front.
void Outbound::plan_stretch(SourceJob& job) {
  const auto can_serve = [&](const OpenGrant& each) {
    return claimed_rail() != nullptr ? each.rail == claimed_rail() : each.rail->carries();
  };
  const auto grant = std::ranges::min_element(grants_, {}, [&](const OpenGrant& each) {
    return std::pair{!can_serve(each), std::ranges::count(slices_, each.rail, &Slice::rail)};
  });
  if (grant == grants_.end() || !can_serve(*grant)) return;
  grants_.splice(grants_.begin(), grants_, grant);
  job.stretch = claim_stretch(*grant->rail, grant->extent, Share::Cut::in_steps);
  if (job.stretch) job.copy_limit = copied_message() ? 0 : copy_limit_on(*grant->rail);
}

void Outbound::SourceJob::run() noexcept {
  spent.clear();
  unwanted.reset();
  if (!stretch) return;
  const auto stage = [&](std::size_t bytes) {
    return memory::Source::stage(heap, *stretch->domain, stretch->cursor, bytes, copy_limit);
  };
  staged = try_for_step(heap.budget(), memory::PinUse::sending, stretch->bytes, stage);
}

void Outbound::finish() {
  if (is_copying_early()) {
    early_copy_->on_done();
    rewind();
  }
  if (job_) {
    auto& staged = job_->staged;
    if (job_->releases || (staged && *staged)) shared_.scheduler.on_memory_moved();
    if (staged) take_up(*staged);
    job_.reset();
  }
  if (slices_.empty() && spent_.empty() && !unwanted_) report_if_concluded();
}

void Outbound::take_up(Result<memory::Source>& staged) {
  if (!wants_stretch()) {
    if (staged) unwanted_ = std::move(*staged);
    schedule();
  } else if (staged) {
    const Status submitted = attempt([&] { submit(std::move(*staged)); });
    if (!submitted) abort(give_up(submitted.error()));
  } else if (const auto code = wait_or_give_up(staged.error(), memory::PinUse::sending)) {
    abort(*code);
  }
}

void Outbound::submit(memory::Source source) {
  SLUICE_ASSERT(!grants_.empty() && source.bytes() <= grants_.front().extent.bytes);
  OpenGrant& grant = grants_.front();
  Rail& rail = *grant.rail;
  const std::size_t length = source.bytes();
  std::vector<wire::RemoteRange> to;
  for (std::size_t left = length; left > 0;) {
    wire::RemoteRange& range = grant.ranges.back();
    const auto bytes = static_cast<std::uint32_t>(std::min<std::size_t>(range.bytes, left));
    to.push_back({range.address, bytes, range.key});
    left -= bytes;
    range.address += bytes;
    range.bytes -= bytes;
    if (range.bytes == 0) grant.ranges.pop_back();
  }
  grant.extent = {grant.extent.offset + length, grant.extent.bytes - length};

  std::optional<session::BulkWrite::Closing> closing;
  if (grant.extent.bytes == 0) {
    closing = {id_, grant.key_to_invalidate};
    grants_.pop_front();
  }
  rail.write(
      slices_.emplace_back(*this, rail, std::move(source), std::move(to), closing, take_lease()),
      length);
  if (!grants_.empty()) schedule();
}

void Outbound::on_slice_staged(std::size_t bytes) {
  if (concluded()) return;
  staged_bytes_ += bytes;
  if (may_be_whole() && !peer_.session()->has_receipts()) Operations::hold_answers_to(operation());
}

void Outbound::on_slice_written(const Slice& slice) {
  SLUICE_ASSERT(slice.written());
  drop_if([&](const Slice& each) { return &each == &slice; });
  if (slices_.empty() && may_be_whole() && !peer_.session()->has_receipts()) conclude(Errc::none);
}

Status Outbound::on_receipt(std::optional<wire::StopReason> failed) {
  if (!failed && !may_be_whole()) {
    return failure(Errc::protocol, "the peer confirmed a transfer that was not sent whole");
  }
  if (!failed) Operations::hold_answers_to(operation());
  conclude(failed ? code_for(*failed) : Errc::none);
  return {};
}

// Once the last done message has left, the receiver may have the whole message.
void Outbound::on_reject(wire::StopReason reason) {
  if (!may_be_whole()) abort(code_for(reason));
}

void Outbound::try_to_cancel() {
  if (!may_be_whole() && peer_.session()->can_end_early(begun())) {
    abort(Errc::cancelled);
  }
}

// A receipt needs the peer's software, which may have stopped.
void Outbound::stop_waiting() {
  if (peer_.session()->has_receipts()) abort(Errc::cancelled);
}

void Outbound::abort(Errc code) {
  conclude(code);
  const bool unheard = operation().orphaned && peer_.session()->has_receipts();
  abort_reason_ =
      unheard && code == Errc::cancelled ? wire::StopReason::abandoned : reason_for(code);
  const session::Aftermath aftermath = peer_.session()->after_giving_up(begun());
  if (aftermath == session::Aftermath::abort_message) {
    peer_.queue_control(*this);
  } else if (aftermath == session::Aftermath::reset) {
    peer_.reset("a granted transfer could not be sent");
  }
}

void Outbound::on_concluded() {
  table_.erase(*this);
  grants_.clear();
  drop_if([](const Slice& slice) { return !slice.started(); });
  for (Slice& slice : slices_) {
    if (slice.waiting()) slice.abandon();
  }
}

void Outbound::let_go_of(const Rail& rail) {
  drop_if([&](const Slice& slice) { return slice.rail() == &rail; });
  grants_.remove_if([&](const OpenGrant& grant) { return grant.rail == &rail; });
}

bool Outbound::depends_on(const Rail& rail) const {
  return std::ranges::count(slices_, &rail, &Slice::rail) +
             std::ranges::count(grants_, &rail, &OpenGrant::rail) >
         0;
}

// It follows every write that was staged, so it also tells the receiver that no more will land.
bool Outbound::post_control(session::Session& session) {
  if (!session.send_abort({id_, abort_reason_})) return false;
  control_hook.unlink();
  schedule();
  return true;
}

}  // namespace sluice::protocol

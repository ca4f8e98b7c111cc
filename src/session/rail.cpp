#include "session/rail.hpp"

#include <utility>

namespace sluice::session {

Status Rail::take_link(Connection connection, link::LinkOwner& owner, const link::Manners& manners,
                       link::Role role) {
  SLUICE_ASSERT(link_ == nullptr && offers_.empty());
  return connection.link->open(owner, connection.dialect, manners, role, connection.port).map([&] {
    link_ = std::move(connection.link);
    port_name_ = std::move(connection.port.name);
    notices_.clear();
    first_granted_.reset();
    pace_ = {};
    bulk_bytes_ = {};
  });
}

bool Rail::send_next() {
  if (notices_.empty()) return offers_.front().post();
  const auto write = [&](wire::Space space) { encode(space, notices_.back()); };
  if (link_->send(wire::kLostBytes, link::Priority::control, write) == nullptr) return false;
  notices_.pop_back();
  return true;
}

void Rail::pass_on(const wire::Lost& notice) {
  if (!carries() || notices_.size() == notices_.capacity()) return;
  notices_.push_back(notice);
  link_->flush_soon();
}

Rail::Booking Rail::book(std::size_t bytes, Instant now) {
  pace_.book(bytes, now);
  return Booking{this, {bytes}};
}

void Rail::queue(Offer& offer) {
  offers_.push_back(offer);
  link_->flush_soon();
}

void Rail::queue_first(Offer& offer) {
  offers_.push_front(offer);
  link_->flush_soon();
}

bool Rail::send_grant(const wire::OneRangeGrant& grant) {
  if (!first_granted_) first_granted_ = grant.id;
  const auto encode_it = [&](wire::Space space) { encode(space, grant, link_->dialect()); };
  return link_->send(wire::kGrantBytes, link::Priority::control, encode_it) != nullptr;
}

void Rail::on_arrived(std::size_t bytes, Instant now) {
  pace_.on_arrived(bytes, now);
  bulk_bytes_.received += bytes;
}

void Rail::write(link::BulkWrite& bulk, std::size_t bytes) {
  link_->write(bulk);
  bulk_bytes_.sent += bytes;
}

}  // namespace sluice::session

#pragma once

#include <boost/container/static_vector.hpp>
#include <memory>
#include <optional>
#include <string>

#include "link/link.hpp"
#include "session/connection.hpp"
#include "session/pace.hpp"

namespace sluice::session {

struct BulkBytes {
  BulkBytes& operator+=(const BulkBytes& more) {
    sent += more.sent;
    received += more.received;
    return *this;
  }
  bool operator==(const BulkBytes&) const = default;

  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

// One link of a session, as transfers see it. A chunk's bind, grant, writes and done message all
// use one rail, since only one queue pair keeps them in order, and a window is good on no other.
class Rail : Immovable {
 public:
  // The main one also carries the session's ordered messages.
  enum class Kind : std::uint8_t { main, side };

  // A chunk that its receiver has made room for, or whose window is to be closed.
  class Offer : public link::Ticket {
   public:
    // Offers the link one request, and leaves the queue after the last. False if it had no room.
    virtual bool post() = 0;
    ListHook hook;

   protected:
    ~Offer() = default;
  };

  struct Unbook {
    std::size_t bytes;
    void operator()(Rail* rail) const { rail->pace_.release(bytes); }
  };
  // Bytes that are to arrive by a rail. It must not outlive the link.
  using Booking = std::unique_ptr<Rail, Unbook>;

  explicit Rail(Kind kind) : kind_{kind} {}

  // If this fails or throws, it has no link.
  Status take_link(Connection connection, link::LinkOwner& owner, const link::Manners& manners,
                   link::Role role);
  void drop_link() { link_.reset(); }
  void set_in_service(bool in_service) { in_service_ = in_service; }
  // Its link ends soon, and with it all that is under way there.
  void fence(const Error& why) const noexcept { link_->on_error(why, link::Blame::path); }

  [[nodiscard]] bool is_side() const { return kind_ == Kind::side; }
  [[nodiscard]] link::Link* link() const { return link_.get(); }
  [[nodiscard]] bool carries() const { return in_service_; }
  [[nodiscard]] const std::shared_ptr<memory::Domain>& domain() const {
    return link_->adapter().domain();
  }
  // These are of its present link, or else its last.
  [[nodiscard]] const std::string& port_name() const { return port_name_; }
  [[nodiscard]] const Pace& pace() const { return pace_; }
  [[nodiscard]] const BulkBytes& bulk_bytes() const { return bulk_bytes_; }
  [[nodiscard]] std::optional<wire::TransferId> first_granted() const { return first_granted_; }

  // For the link's owner, ahead of its own messages.
  [[nodiscard]] bool has_next() const { return !offers_.empty() || !notices_.empty(); }
  bool send_next();
  // Only to hasten what the peer's own probes would show, so it may be dropped.
  void pass_on(const wire::Lost& notice);

  // Receiving.
  Booking book(std::size_t bytes, Instant now);
  void on_exposed(Duration took) { pace_.on_exposed(took); }
  void queue(Offer& offer);
  // For what needs no credit, and so must not wait behind what does.
  void queue_first(Offer& offer);
  bool send_grant(const wire::OneRangeGrant& grant);
  void on_arrived(std::size_t bytes, Instant now);

  // Sending.
  void write(link::BulkWrite& bulk, std::size_t bytes);

 private:
  std::unique_ptr<link::Link> link_;
  List<Offer, &Offer::hook> offers_;
  boost::container::static_vector<wire::Lost, 4> notices_;
  Kind kind_;
  bool in_service_ = false;
  std::optional<wire::TransferId> first_granted_;
  Pace pace_;
  BulkBytes bulk_bytes_;
  std::string port_name_;
};

// Where the next bytes of a transfer are to go.
struct Placement {
  Rail* rail = nullptr;  // Null if none carries anything now.
  std::size_t bytes = 0;
};

}  // namespace sluice::session

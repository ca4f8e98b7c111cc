#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "base/clock.hpp"
#include "connect/key_exchange.hpp"

namespace sluice::connect {

// What an acceptor keeps between the two requests of a keyed rdma:// handshake. Strangers can fill
// it, so it is bounded, and the oldest make way.
class OpenChallenges {
 public:
  static constexpr std::size_t kMost = 16384;
  static constexpr Duration kLifetime = std::chrono::minutes{1};

  struct Entry {
    IpAddress caller;
    wire::Offer offer;  // The caller's.
    Transcript said;
    Instant made;
  };

  // The number that add() will file the next under.
  [[nodiscard]] std::uint32_t next_number() const { return static_cast<std::uint32_t>(count_); }

  void add(Entry entry) {
    drop_stale(entry.made);
    if (entries_.size() == kMost) entries_.erase(entries_.begin());
    entries_.emplace(count_++, std::move(entry));
  }

  // Null unless it was made to that caller. Numbers can be guessed, so only a proof closes one.
  const Entry* find(std::uint32_t number, const IpAddress& caller, Instant now) {
    drop_stale(now);
    const auto found = entries_.find(place_of(number));
    return found != entries_.end() && found->second.caller == caller ? &found->second : nullptr;
  }
  void close(std::uint32_t number) { entries_.erase(place_of(number)); }

 private:
  // Numbers wrap, and places do not.
  [[nodiscard]] std::uint64_t place_of(std::uint32_t number) const {
    return count_ - (next_number() - number);
  }
  void drop_stale(Instant now) {
    while (!entries_.empty() && now - entries_.begin()->second.made > kLifetime) {
      entries_.erase(entries_.begin());
    }
  }

  std::map<std::uint64_t, Entry> entries_;
  std::uint64_t count_ = 0;
};

}  // namespace sluice::connect

#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace sluice::link {

// Decides when a silent peer is probed, and when it is given up. The deadline is our own, since an
// adapter may stretch its retries or stop them without a word. Time is counted in beats.
class Liveness {
 public:
  static constexpr unsigned kBeatsPerTimeout = 4;
  static constexpr unsigned kPatience = 6;
  // Where a false alarm costs only a new queue pair. Waiting longer could outlast the peer's pause.
  static constexpr unsigned kPatienceIfReplaceable = 2;
  // A stopped peer's adapter puts off a send for which it has no buffer, and nothing here can tell
  // that from a stall.
  static constexpr unsigned kPatienceIfUnready = 18;
  // The same for a probe that went out with no credit, which a stopped peer is bound to put off.
  static constexpr unsigned kPatienceIfOverdrawn = 400;

  // What is known at a beat.
  struct Prospects {
    bool answer_due;
    bool peer_oversubscribes;
    bool has_credits;
    bool operations_wait = false;
    bool replaceable = false;
  };

  // A silence that has lasted too long.
  struct Silence {
    unsigned beats;
    bool peer_may_be_stopped;  // With its buffers full.
  };

  void on_heard() { heard_ = true; }
  void on_message_staged() { unconfirmed_ = Unconfirmed::message; }
  void on_probe_staged_as_message() { unconfirmed_ = Unconfirmed::probe; }
  // All that was staged is known to have arrived.
  void on_confirmed() {
    unconfirmed_ = Unconfirmed::nothing;
    probe_due_ = false;
  }

  [[nodiscard]] bool has_unconfirmed_message() const {
    return unconfirmed_ == Unconfirmed::message;
  }
  [[nodiscard]] bool probe_due() const { return probe_due_; }
  void set_probe_due(bool due) { probe_due_ = due; }

  std::optional<Silence> on_beat(Prospects prospects) {
    const bool heard = std::exchange(heard_, false);
    const std::optional<unsigned> most = patience(prospects);
    // Silence counts from the beat before the question.
    silent_beats_ = heard ? 0 : most ? silent_beats_ + 1 : 1;
    probe_due_ = !heard;
    if (!most || silent_beats_ < *most) return std::nullopt;
    return Silence{*most, may_lack_buffer(prospects) || is_overdrawn(prospects)};
  }

 private:
  // Of what needs a receive buffer at the peer.
  enum class Unconfirmed : std::uint8_t { nothing, probe, message };

  [[nodiscard]] bool may_lack_buffer(Prospects prospects) const {
    return prospects.peer_oversubscribes && unconfirmed_ != Unconfirmed::nothing;
  }
  [[nodiscard]] bool is_overdrawn(Prospects prospects) const {
    return unconfirmed_ == Unconfirmed::probe && !prospects.has_credits;
  }
  [[nodiscard]] std::optional<unsigned> patience(Prospects prospects) const {
    if (!prospects.answer_due) return std::nullopt;
    // Once the peer reads again its credits come back, and with them the usual deadline.
    if (is_overdrawn(prospects)) {
      return prospects.operations_wait ? std::optional{kPatienceIfOverdrawn} : std::nullopt;
    }
    if (prospects.replaceable) return kPatienceIfReplaceable;
    return may_lack_buffer(prospects) ? kPatienceIfUnready : kPatience;
  }

  Unconfirmed unconfirmed_ = Unconfirmed::nothing;
  unsigned silent_beats_ = 0;
  bool heard_ = false;
  bool probe_due_ = false;
};

}  // namespace sluice::link

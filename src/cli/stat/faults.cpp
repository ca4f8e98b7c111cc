#include "cli/stat/faults.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/text.hpp"
#include "cli/units.hpp"

namespace sluice::cli::stat {
namespace {

constexpr Duration kStuckAfter = std::chrono::seconds{10};
constexpr Duration kRefusalStands = std::chrono::minutes{1};

struct Wait {
  std::string_view name;  // As in the snapshot.
  const char* meaning;
  const char* advice;
};

constexpr const char* kLookAtThePeer =
    "see whether that peer is stopped or stuck, with `sluice stat` there";

constexpr auto kWaits = std::to_array<Wait>({
    {"test", "this program has not collected its result", "see what this program is busy with"},
    {"link", "there is no link to that peer", "run `sluice doctor` with that peer's address"},
    {"message", "that peer has not sent the message", kLookAtThePeer},
    {"transfer", "its transfer has not ended", kLookAtThePeer},
    {"turn", "that peer takes no more messages", kLookAtThePeer},
});

// A server with a port down has as many culprits as clients.
std::string first_few(std::vector<std::string> culprits) {
  constexpr std::size_t kFew = 3;
  if (culprits.size() <= kFew) return list_text(culprits);
  const std::size_t others = culprits.size() - kFew;
  culprits.resize(kFew);
  return text("{} and {} more", list_text(culprits), others);
}

Fault stuck_fault(const OperationSample& operation) {
  const auto* const wait = std::ranges::find(kWaits, operation.waits_for, &Wait::name);
  const bool known = wait != kWaits.end();
  return {"operation",
          text("a {} {} {} has been open for {} or more: {}", operation.kind,
               operation.kind == "send" ? "to" : "from", operation.peer,
               format_duration(Duration{operation.age_ns}),
               known ? wait->meaning : operation.waits_for),
          known ? wait->advice : kLookAtThePeer};
}

}  // namespace

bool is_stuck(const OperationSample& operation) {
  return Duration{operation.age_ns} >= kStuckAfter;
}

std::vector<Fault> faults_of(const Sample& sample) {
  std::vector<std::string> ports;
  std::vector<std::string> rails;
  std::vector<std::string> paused;
  for (const PortSample& port : sample.ports) {
    if (port.state == "down") ports.push_back(port.name);
  }
  for (const PeerSample& peer : sample.peers) {
    if (peer.paused()) paused.push_back(peer.name);
    for (const RailSample& rail : peer.rails) {
      if (rail.lost())
        rails.push_back(text("{} to {} of {}", rail.port, rail.peer_port, peer.name));
    }
  }

  std::vector<Fault> found;
  const auto add = [&](const char* kind, const char* what, const auto& culprits,
                       const char* advice) {
    if (!culprits.empty())
      found.push_back({kind, text("{}: {}", what, first_few(culprits)), advice});
  };
  add("port", "down", ports,
      "check the cable, the switch port and, on InfiniBand, the subnet manager");
  add("rail", "lost", rails, "check the cables of those ports, at both ends");
  add("resume", "waiting for a new link", paused,
      "the log gives the cause; look at the path to those peers");
  if (const auto& refusal = sample.key_refusal;
      refusal && Duration{refusal->age_ns} < kRefusalStands) {
    found.push_back({"key",
                     text("a handshake with {} failed {} ago: {}", refusal->host,
                          format_duration(Duration{refusal->age_ns}), refusal->why),
                     "compare the keys that `sluice options --pid` shows here and there"});
  }
  if (sample.oldest && is_stuck(*sample.oldest)) found.push_back(stuck_fault(*sample.oldest));
  return found;
}

}  // namespace sluice::cli::stat

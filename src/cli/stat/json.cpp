#include <nlohmann/json.hpp>

#include "cli/stat/formats.hpp"

namespace sluice::cli::stat {
namespace {

using Json = nlohmann::ordered_json;

Json rails_json(const Period& period, const PeerSample& peer) {
  Json rails = Json::array();
  const std::vector<double> shares = period.rail_shares(peer);
  for (const RailSample& rail : peer.rails) {
    rails.push_back({{"port", rail.port},
                     {"peer_port", rail.peer_port},
                     {"state", rail.state},
                     {"bytes_sent", rail.bytes_sent},
                     {"bytes_received", rail.bytes_received},
                     {"share", shares[rails.size()]},
                     {"failovers", rail.failovers},
                     {"trouble", rail.trouble.empty() ? Json{} : Json(rail.trouble)}});
  }
  return rails;
}

Json peer_json(const Period& period, const PeerActivity& activity) {
  const PeerSample& peer = *activity.peer;
  return {{"name", peer.name},
          {"device", peer.device},
          {"dialect", peer.dialect},
          {"bytes_sent", peer.bytes_sent},
          {"bytes_received", peer.bytes_received},
          {"bytes_sent_per_second", activity.sent_per_second},
          {"bytes_received_per_second", activity.received_per_second},
          {"outstanding", peer.outstanding},
          {"window", peer.window},
          {"credits", peer.credits},
          {"waits_for", peer.waits_for.empty() ? Json{} : Json(peer.waits_for)},
          {"present_wait_ns", peer.present_wait_ns},
          {"total_wait_ns", peer.total_wait_ns},
          {"waiting_share", activity.waiting_share},
          {"held_by_us", peer.held_by_us},
          {"holds_us", peer.holds_us},
          {"rails", rails_json(period, peer)}};
}

Json period_json(const Period& period, std::size_t most_peers) {
  const Sample& now = period.last();
  Json json{{"pid", now.pid},
            {"program", now.program},
            {"scheme", now.scheme},
            {"version", now.release},
            {"uptime_ns", now.uptime_ns},
            {"period_seconds", period.seconds()},
            {"waits_for", Json::array()},
            {"counters", Json::object()},
            {"per_second", Json::object()},
            {"peers", Json::array()}};
  for (const auto& [budget, evidence, advice] : period.obstacles()) {
    json["waits_for"].push_back({{"budget", budget}, {"evidence", evidence}, {"advice", advice}});
  }
  for (const CounterSample& counter : now.counters) {
    json["counters"][counter.name] = counter.value;
    if (counter.only_grows) json["per_second"][counter.name] = period.rate(counter.name);
  }
  for (const PeerActivity& row : period.busiest(most_peers)) {
    json["peers"].push_back(peer_json(period, row));
  }
  return json;
}

}  // namespace

std::string to_json(std::span<const Period> periods, std::size_t most_peers) {
  Json processes = Json::array();
  for (const Period& period : periods) processes.push_back(period_json(period, most_peers));
  return Json{{"processes", processes}}.dump() + '\n';
}

}  // namespace sluice::cli::stat

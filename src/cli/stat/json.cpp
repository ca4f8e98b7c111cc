#include <nlohmann/json.hpp>

#include "cli/stat/faults.hpp"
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

// Adds the fields that peers and hosts have alike.
Json with_traffic(const TrafficSample& party, const Rates& rates, const Json& others) {
  Json json{{"name", party.name},
            {"bytes_sent", party.bytes_sent},
            {"bytes_received", party.bytes_received},
            {"requests", party.requests},
            {"bytes_sent_per_second", rates.sent},
            {"bytes_received_per_second", rates.received},
            {"requests_per_second", rates.requests}};
  json.update(others);
  return json;
}

Json operation_json(const OperationSample& operation) {
  return {{"peer", operation.peer},
          {"kind", operation.kind},
          {"waits_for", operation.waits_for},
          {"age_ns", operation.age_ns}};
}

Json histogram_json(const HistogramSample& times) {
  Json buckets = Json::array();
  for (const std::uint64_t count : times.counts) {
    const auto bound = times.bound_ns(buckets.size());
    buckets.push_back({{"up_to_ns", bound ? Json(*bound) : Json{}}, {"count", count}});
  }
  return {{"count", times.count()}, {"sum_ns", times.sum_ns}, {"buckets", buckets}};
}

Json peer_json(const Period& period, const PeerActivity& activity) {
  const PeerSample& peer = *activity.peer;
  return with_traffic(peer, activity.rates,
                      {{"device", peer.device},
                       {"dialect", peer.dialect},
                       {"outstanding", peer.outstanding},
                       {"window", peer.window},
                       {"credits", peer.credits},
                       {"waits_for", peer.waits_for.empty() ? Json{} : Json(peer.waits_for)},
                       {"present_wait_ns", peer.present_wait_ns},
                       {"total_wait_ns", peer.total_wait_ns},
                       {"waiting_share", activity.waiting_share},
                       {"held_by_us", peer.held_by_us},
                       {"holds_us", peer.holds_us},
                       {"rails", rails_json(period, peer)},
                       {"key", peer.key.empty() ? Json{} : Json(peer.key)}});
}

Json period_json(const Period& period, const Listing& listing) {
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
            {"peers", Json::array()},
            {"hosts", Json::array()},
            {"ports", Json::object()},
            {"oldest_operation", now.oldest ? operation_json(*now.oldest) : Json{}},
            {"faults", Json::array()},
            {"times", Json::object()},
            {"options", Json::object()},
            {"keys", now.keys}};
  for (const HistogramSample& times : period.histograms()) {
    json["times"][times.name] = histogram_json(times);
  }
  for (const OptionSample& option : now.options) json["options"][option.key] = option.value;
  for (const auto& [kind, evidence, advice] : faults_of(now)) {
    json["faults"].push_back({{"kind", kind}, {"evidence", evidence}, {"advice", advice}});
  }
  for (const PortSample& port : now.ports) json["ports"][port.name] = port.state;
  for (const auto& [host, rates] : period.busiest_hosts(listing.hosts, listing.host_order)) {
    json["hosts"].push_back(with_traffic(*host, rates, {{"connections", host->connections}}));
  }
  for (const auto& [budget, evidence, advice] : period.obstacles()) {
    json["waits_for"].push_back({{"budget", budget}, {"evidence", evidence}, {"advice", advice}});
  }
  for (const CounterSample& counter : now.counters) {
    json["counters"][counter.name] = counter.value;
    if (counter.only_grows) json["per_second"][counter.name] = period.rate(counter.name);
  }
  for (const PeerActivity& row : period.busiest(listing.peers, listing.peer_order)) {
    json["peers"].push_back(peer_json(period, row));
  }
  return json;
}

}  // namespace

std::string to_json(std::span<const Period> periods, std::span<const Unreadable> unreadable,
                    const Listing& listing) {
  Json processes = Json::array();
  for (const Period& period : periods) processes.push_back(period_json(period, listing));
  Json silent = Json::array();
  for (const auto& [pid, program, why] : unreadable) {
    silent.push_back({{"pid", pid}, {"program", program}, {"why", why}});
  }
  return Json{{"processes", processes}, {"unreadable", silent}}.dump() + '\n';
}

}  // namespace sluice::cli::stat

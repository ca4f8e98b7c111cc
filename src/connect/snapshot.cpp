#include "connect/snapshot.hpp"

#include <fmt/ranges.h>

#include <array>

#include "session/resumable_session.hpp"

namespace sluice::connect {
namespace {

auto in_ns(Duration duration) { return std::chrono::nanoseconds{duration}.count(); }

// The part of a peer's record that comes from its link.
std::string link_fields(const session::Session& session, Runtime& runtime) {
  link::Link* const link = session.link();
  if (link == nullptr || (session.is_open() && !session.flows())) return "0\t0\t0\tresume\t0\t0";
  link->count_wait_so_far();
  const link::StallMeter& stalls = link->stalls();
  return text("{}\t{}\t{}\t{}\t{}\t{}", link->window().outstanding(), link->window().limit(),
              link->credits().available(), name_of(stalls.current()),
              in_ns(stalls.present(runtime.timers.now())), in_ns(stalls.total()));
}

std::string peer_record(protocol::Peer& peer, Runtime& runtime) {
  const session::Session& session = *peer.session();
  return text("peer\t{}\t{}\t{}\t{}\t{}\t{}\t{:d}\t{:d}\t{}\t{}\n", peer.name(),
              printable(session.device_name()), session.dialect_name(), peer.traffic().bytes_sent,
              peer.traffic().bytes_received, link_fields(session, runtime),
              peer.backlog().holds().any(), session.flows() && session.peer_holds().any(),
              peer.traffic().requests, peer.key() ? to_string(*peer.key()) : "-");
}

std::string rail_records(const protocol::Peer& peer) {
  if (peer.rails() == nullptr) return "";
  std::string records;
  for (const session::RailReport& rail : peer.rails()->report()) {
    records += text("rail\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", peer.name(),
                    printable(rail.ports.ours), rail.ports.theirs.empty() ? "?" : rail.ports.theirs,
                    name_of(rail.state), rail.bulk_bytes.sent, rail.bulk_bytes.received,
                    rail.failovers, rail.trouble.empty() ? "-" : printable(rail.trouble));
  }
  return records;
}

std::string host_records(const protocol::Hosts& hosts) {
  std::string records;
  for (const auto& [address, host] : hosts) {
    records += text("host\t{}\t{}\t{}\t{}\t{}\n", address.to_string(), host.connections,
                    host.traffic.bytes_sent, host.traffic.bytes_received, host.traffic.requests);
  }
  return records;
}

std::string port_records(const adapter::PortHealths& ports) {
  constexpr std::array kHealthNames{"up", "down", "unused"};
  std::string records;
  for (const auto& [name, health] : ports) {
    records +=
        text("port\t{}\t{}\n", printable(name), kHealthNames.at(static_cast<std::size_t>(health)));
  }
  return records;
}

const char* awaited_by(const protocol::Operation& operation) {
  const session::Session* const session = operation.peer->session();
  if (operation.finished && !operation.peer->holds_report_of(operation)) return "test";
  if (session == nullptr || !session->flows()) return "link";
  if (operation.finished || operation.transfer != nullptr) return "transfer";
  return operation.posting.kind == protocol::Kind::receive ? "message" : "turn";
}

std::string oldest_record(protocol::Engine& engine) {
  const protocol::Operation* const oldest = engine.operations().oldest();
  if (oldest == nullptr) return "";
  return text("oldest\t{}\t{}\t{}\t{}\n", oldest->peer->name(),
              oldest->posting.kind == protocol::Kind::receive ? "receive" : "send",
              awaited_by(*oldest), in_ns(engine.age_of(*oldest)));
}

std::string option_records(const Options& options) {
  std::string records;
  for (const OptionInfo& row : option_table()) {
    records +=
        text("option\t{}\t{}\t{}\n", row.key, row.change == Change::live ? "live" : "restart",
             printable(row.field.write(options), SIZE_MAX));
  }
  for (const Key& key : options.key_file.keys) {
    records += text("key\t{}\n", to_string(key.fingerprint()));
  }
  return records;
}

std::string refusal_record(const Runtime& runtime) {
  const std::optional<KeyRefusal>& refusal = runtime.latest_key_refusal;
  if (!refusal) return "";
  return text("refusal\t{}\t{}\t{}\n", refusal->peer.to_string(),
              in_ns(runtime.timers.now() - refusal->when), refusal->cause.message);
}

std::string histogram_records(const Runtime& runtime) {
  const auto record = [](const char* name, const Histogram& histogram, const char* help) {
    return text("histogram\t{}\t{}\t{}\t{}\t{}\n", name, help, histogram.sum_ns(),
                in_ns(Histogram::kFirstBound), fmt::join(histogram.counts(), " "));
  };
  return record("answer", runtime.answer_times,
                "From a request's arrival to the post of its answer") +
         record("bulk_send", runtime.send_times, "From a large send's post to its report") +
         record("bulk_receive", runtime.receive_times, "From a large receive's post to its report");
}

}  // namespace

std::string take_snapshot(protocol::Engine& engine, std::string_view scheme, Duration uptime) {
  std::string snapshot = text("sluice\t{}\t{}\t{}\n", PACKAGE_VERSION, scheme, in_ns(uptime));

  // Peers first: the counters then include the waits that are still going on.
  for (protocol::Peer& peer : engine.peers()) {
    if (peer.session() != nullptr)
      snapshot += peer_record(peer, engine.runtime()) + rail_records(peer);
  }

  snapshot += host_records(engine.peers().hosts()) +
              port_records(engine.adapters().port_healths()) + oldest_record(engine) +
              option_records(engine.runtime().options) + refusal_record(engine.runtime()) +
              histogram_records(engine.runtime());

  constexpr std::array kKindNames{"total", "level", "peak"};
  const Counters counters = engine.counters();
  for (const CounterInfo& row : counter_table()) {
    snapshot +=
        text("counter\t{}\t{}\t{}\t{}\n", row.name,
             kKindNames.at(static_cast<std::size_t>(row.kind)), counters[row.counter], row.help);
  }
  return snapshot + "end\n";
}

}  // namespace sluice::connect

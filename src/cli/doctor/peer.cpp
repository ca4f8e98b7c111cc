// Connections, step by step: to a server, and from this host to itself.
#include <algorithm>
#include <array>

#include "base/bmi_address.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/doctor/endpoint.hpp"
#include "cli/fabric.hpp"
#include "cli/units.hpp"
#include "connect/admission.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr std::string_view kSeeServerLog =
    "see the server's log (allow, max_peers, gid_index), and that it serves this scheme on that "
    "port";

std::string_view remedy_for(const Error& error) {
  switch (error.code) {
    case Errc::refused:
      return "start the server, and check the scheme and the port against its Alias line";
    case Errc::timed_out:
      return "check firewalls, and that the server is not stopped and serves this scheme there";
    case Errc::unreachable:
    case Errc::network_down:
    case Errc::address_unavailable:
      return "run `sluice doctor` on both hosts, and compare routes, link layers, GIDs and pkey";
    case Errc::no_device:
      return "with rdma://, name the address of the server's RDMA port (IPoIB on InfiniBand)";
    case Errc::no_memory:
      return "raise ulimit -l, or LimitMEMLOCK= in the service unit";
    case Errc::reset:
    case Errc::protocol:
      return kSeeServerLog;
    default:
      return "run `sluice doctor` with no address, and see dmesg";
  }
}

bool check_name(Report& report, const HostPort& where) {
  const auto addresses = connect::resolve(where);
  if (!addresses) {
    report.problem("name", addresses.error().message, "check its spelling, /etc/hosts and DNS");
    return false;
  }
  std::vector<std::string> shown;
  for (const auto& address : *addresses) shown.push_back(address.endpoint().address.to_string());
  report.ok("name", text("{} is {}", where.host, list_text(shown)));
  return true;
}

// The transport is not tried apart from the handshake: a stock server takes a caller that hangs up
// for an error. The engine's message ends with the step that it was at.
protocol::Peer* check_connection(Report& report, Endpoint& endpoint, std::string_view scheme,
                                 const HostPort& where) {
  const auto peer = endpoint.dial(where);
  const char* const transport = scheme == "ib" ? "tcp" : "route";
  if (!peer && (peer.error().message.ends_with("while connecting") ||
                peer.error().message.ends_with("while finding a route"))) {
    report.problem(transport, peer.error().message, remedy_for(peer.error()));
    return nullptr;
  }
  report.ok(transport, scheme == "ib" ? text("port {} takes connections", where.port)
                                      : "an RDMA device has a route there");
  if (const auto& refusal = endpoint.latest_key_refusal(); !peer && refusal) {
    report.problem(
        "key", refusal->cause.message,
        "name the server's key with SLUICE_OPTIONS=key_file=PATH; `sluice options --pid` "
        "there shows which it has");
    return nullptr;
  }
  if (!peer) {
    report.problem("handshake", peer.error().message, remedy_for(peer.error()));
    return nullptr;
  }
  report.ok("handshake",
            text("connected to {}", (*peer)->remote().value_or(IpEndpoint{}).to_string()));
  // The library warns if the address did not settle which port to use, and ends with a remedy.
  if (const std::string warning = endpoint.take_complaint(); !warning.empty()) {
    const std::size_t end = warning.rfind("; ");
    report.warning("choice", warning.substr(0, end),
                   end == std::string::npos ? "" : warning.substr(end + 2));
  }
  return *peer;
}

void check_proof(Report& report, const Options& options, const protocol::Peer& peer) {
  if (peer.key()) {
    report.ok("key", text("both ends have proved {}", to_string(*peer.key())));
  } else if (connect::needs_key(options, peer.remote().value().address)) {
    report.problem("key", "the peer has no key and asks for none, so nodes with one will refuse it",
                   "run Sluice there with key_file, or list its address in keyless");
  } else if (!options.key_file.keys.empty()) {
    report.note("key", "the peer has none, and its address is in keyless");
  }
}

std::string granted_text(link::Link& link) {
  const verbs::SendLimits& granted = link.queue_pair().limits();
  return text("a send queue of {}, {} pieces a request, {} bytes inline, {} receive buffers",
              granted.depth, granted.pieces, granted.inline_bytes,
              link.queue_pair().shares_receives() ? "shared" : "its own");
}

// Returns the path's MTU.
unsigned describe_path(Report& report, link::Link& link) {
  ibv_qp_attr state{};
  ibv_qp_init_attr unused{};
  const int code = ibv_query_qp(&link.queue_pair().handle(), &state,
                                IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_PORT, &unused);
  const auto port = verbs::query_port(link.adapter().device(), state.port_num);
  if (code != 0 || !port) {
    report.note("path", "the adapter does not say which path it uses");
    return 0;
  }
  wire::Gid remote;
  std::ranges::copy(state.ah_attr.grh.dgid.raw, remote.bytes.begin());
  const unsigned mtu = 128U << state.path_mtu;
  report.ok("path", state.ah_attr.is_global != 0
                        ? text("from {} GID {} to GID {}, MTU {}", port->name,
                               state.ah_attr.grh.sgid_index, remote.to_string(), mtu)
                        : text("from {} to LID {}, MTU {}", port->name, state.ah_attr.dlid, mtu));
  if (mtu < port->mtu_bytes) {
    report.warning("mtu",
                   text("the path's MTU is {}, though {} has {}", mtu, port->name, port->mtu_bytes),
                   "give all ports one MTU: Sluice peers agree on the smaller, stock peers fail");
  }
  return mtu;
}

// One packet shows that the path is there, and many that both ends and all between share the MTU.
// Returns the round trip of the one.
std::optional<sluice::Duration> check_packets(Report& report, Endpoint& endpoint,
                                              protocol::Peer& peer, unsigned mtu) {
  const auto small = endpoint.ping(peer, sizeof(wire::Header));
  if (!small) {
    report.problem("round trip", small.error().message,
                   "the handshake worked, but RDMA packets do not pass: compare device, gid_index "
                   "and pkey on both hosts; RoCE v2 needs UDP port 4791 open");
    return std::nullopt;
  }
  report.ok("round trip", text("the peer's adapter answered in {}", format_duration(*small)));
  if (const auto large = endpoint.ping(peer, wire::kMessageBytes); !large) {
    report.problem("mtu",
                   text("small messages pass and {} do not, so the peer or a switch does not have "
                        "MTU {} ({})",
                        size_text(wire::kMessageBytes), mtu, large.error().message),
                   "give both ports and every switch between them the same MTU");
    return std::nullopt;
  }
  report.ok("mtu", text("{} passed in packets of {}", size_text(wire::kMessageBytes), mtu));
  return *small;
}

bool works(const session::RailReport& rail) {
  return rail.state <= session::RailReport::State::serving;
}

void check_rails(Report& report, const std::vector<session::RailReport>& rails) {
  using State = session::RailReport::State;
  if (rails.empty()) {
    report.note("rail",
                "one: neither end has a second port, one has rails=1 or may pin under 4 MiB, or "
                "the peer is older");
  }
  for (const session::RailReport& rail : rails) {
    const std::string ports = text("{} to {}", rail.ports.ours, rail.ports.theirs);
    const auto is_served = [&](std::string session::PortPair::* end) {
      return std::ranges::any_of(rails, [&](const auto& other) {
        return works(other) && other.ports.*end == rail.ports.*end;
      });
    };
    if (works(rail) && rail.turned_away_at) {
      report.warning("rail",
                     text("{} carries data, but the peer takes no calls at {}, so a session cannot "
                          "move there if its first address is cut off",
                          ports, *rail.turned_away_at),
                     "check that TCPBindSpecific, allow and firewalls let that subnet in");
    } else if (works(rail)) {
      report.ok("rail",
                text("{} works{}", ports, rail.state == State::main ? ", and is the first" : ""));
    } else if (is_served(&session::PortPair::ours) && is_served(&session::PortPair::theirs)) {
      report.note("rail", text("{} does not work, and is not needed: {}", ports, rail.trouble));
    } else {
      report.warning("rail", text("{} does not work: {}", ports, rail.trouble),
                     "check that cable and its addresses, and that TCPBindSpecific, allow and "
                     "firewalls let them in; "
                     "or leave the port out with device");
    }
  }
}

void check_unpaired_ports(Report& report, const verbs::Ports& ports,
                          const std::vector<session::RailReport>& rails) {
  for (const verbs::Port* port : ports) {
    const auto is_there = [&](const auto& rail) { return rail.ports.ours == port->name; };
    if (rails.empty() || std::ranges::any_of(rails, is_there)) continue;
    report.note("rail",
                text("{} is in no pair: {}", port->name,
                     port->active() ? "it is too slow, or beyond the limit on rails, or the "
                                      "peer has no active port in its subnet"
                                    : "it is down"));
  }
}

Result<std::string> loop_back(Options options, const Usable& way) {
  FabricSettings place;
  place.scheme = way.scheme;
  place.host = way.host;
  const auto where = parse_bmi_address(prepare_fabric(place).address, way.scheme);
  if (!where) return forward_failure(where);

  options.allow.clear();
  Endpoint endpoint{std::move(options)};
  const auto peer =
      endpoint.start(way.scheme, *where).and_then([&] { return endpoint.dial(*where); });
  if (!peer) return forward_failure(peer);
  std::string granted = granted_text(*(*peer)->session()->link());
  return endpoint.send_to_self(**peer, sluice::kKiB)
      .and_then([&] { return endpoint.send_to_self(**peer, sluice::kMiB); })
      .map([&] { return std::move(granted); });
}

}  // namespace

std::optional<Contact> check_peer(Report& report, const Options& options,
                                  const std::string& address) {
  const std::string scheme = find_scheme_entry(address, "ib") ? "ib" : "rdma";
  const auto where = parse_bmi_address(address, scheme);
  if (!where) {
    report.problem("address", where.error().message, "");
    return std::nullopt;
  }
  if (!check_name(report, *where)) return std::nullopt;

  // A peer that lacks the key is examined all the same. It is sent nothing of value.
  Options lenient = options;
  lenient.keyless = {IpRange{{}, 0}};
  Endpoint endpoint{lenient};
  if (const Status started = endpoint.start(scheme); !started) {
    report.problem("this host", started.error().message, "run `sluice doctor` with no address");
    return std::nullopt;
  }
  protocol::Peer* const peer = check_connection(report, endpoint, scheme, *where);
  if (peer == nullptr) return std::nullopt;

  link::Link& link = *peer->session()->link();
  const wire::Dialect dialect = link.dialect();
  if (dialect.is_stock()) {
    report.note("dialect",
                options.stock_dialect
                    ? "stock, as the options ask"
                    : "stock: the peer is not Sluice, or has dialect=stock. If it should "
                      "be Sluice, run `sluice doctor --pid` there");
  } else {
    report.ok("dialect", text("native, version {}: the peer is Sluice", dialect.version));
  }
  check_proof(report, options, *peer);
  report.ok("granted", granted_text(link));
  const auto round_trip = check_packets(report, endpoint, *peer, describe_path(report, link));
  if (!round_trip) return std::nullopt;
  const std::vector<session::RailReport> rails = endpoint.try_rails(*peer);
  check_rails(report, rails);
  if (const auto table = endpoint.ports()) {
    check_unpaired_ports(report, verbs::allowed_ports(**table, options), rails);
  }
  const auto working = static_cast<std::size_t>(std::ranges::count_if(rails, works));
  return Contact{dialect.version, std::max<std::size_t>(working, 1), *round_trip, peer->key()};
}

bool check_loopback(Report& report, const Options& options, const Usable& way, Level gravity) {
  const auto granted = loop_back(options, way);
  if (!granted) {
    report.add(gravity, "loopback", text("{}://: {}", way.scheme, granted.error().message),
               granted.error().code == Errc::no_memory
                   ? remedy_for(granted.error())
                   : "check device, gid_index and pkey, and see dmesg; rdma:// needs rdma_ucm");
    return false;
  }
  report.ok("loopback", text("{}:// moved 1 KiB and 1 MiB intact, with {}", way.scheme, *granted));
  return true;
}

}  // namespace sluice::cli::doctor

#include "connect/port_choice.hpp"

#include <algorithm>

namespace sluice::connect {
namespace {

constexpr std::size_t kMostDetours = 65536;

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

}  // namespace

PortChoice::PortChoice(Call& call, PortNotes& notes, const IpAddress& local)
    : call_{call},
      notes_{notes},
      local_{local},
      table_{must(call.read_ports())},
      ports_{must(verbs::usable_ports(*table_, call.options()))},
      candidates_{candidates_of(ports_, call.options(), local)} {}

std::uint8_t PortChoice::place_of(const verbs::Port& port) const {
  return static_cast<std::uint8_t>(std::ranges::find(ports_, &port) - ports_.begin());
}

const verbs::Port& PortChoice::routed_port() const {
  const std::string& name = call_.route().value().from.port;
  const auto port = std::ranges::find(ports_, name, &verbs::Port::name);
  if (port == ports_.end()) give_up(failure(Errc::network_down, "the port {} is down", name));
  return **port;
}

std::optional<wire::Pairing> PortChoice::pair_with(std::span<const wire::Candidate> theirs) const {
  PortWish wish;
  if (const auto& route = call_.route()) {
    wish.connector = place_of(routed_port());
    if (route->to) {
      const auto far = std::ranges::find(theirs, route->to->gid, &wire::Candidate::gid);
      if (far == theirs.end())
        give_up(failure(Errc::network_down, "the peer's port {} is down", route->to->port));
      wish.acceptor = far->port;
    }
  }
  return best_pairing(std::vector<wire::Candidate>{candidates_.begin(), candidates_.end()}, theirs,
                      wish);
}

const verbs::Port& PortChoice::cautious_port() const {
  if (call_.route()) return routed_port();
  const auto detour = notes_.detours.find(call_.remote().address);
  if (detour == notes_.detours.end()) return stock_port();
  const auto port = std::ranges::find(ports_, detour->second, &verbs::Port::name);
  return port == ports_.end() ? stock_port() : **port;
}

const verbs::Port& PortChoice::closest_port() const {
  if (call_.route()) return routed_port();
  return connect::closest_port(ports_, candidates_);
}

void PortChoice::settle_with_stock(const verbs::Port& greeted_from) {
  insist_on(stock_port(), greeted_from, "stock");
  warn_of_rivals(greeted_from, ports_as_close_as(greeted_from), "the peer is stock");
}

std::optional<GidPair> PortChoice::settle_with_released(const verbs::Port& greeted_from,
                                                        const wire::Offer& theirs) {
  const verbs::Port& port = port_facing(theirs, ports_, call_.options(), local_);
  const auto gids = first_common_kind(port, call_.options(), local_, theirs);
  if (!gids) return std::nullopt;
  insist_on(port, greeted_from, "Sluice 0.1.0");
  warn_of_rivals(port, ports_as_close_as(port), "the peer is Sluice 0.1.0");
  return gids;
}

// A further link of a session goes where it can, so only the first is a choice to warn of.
void PortChoice::settle_on(const OwnCandidate& chosen, const wire::Identity& identity) {
  if (identity.redials()) return;
  const verbs::Port& port = *chosen.on;
  std::vector<std::string> rivals = ports_as_close_as(port);
  for (const OwnCandidate& other : candidates_) {
    if (other.on == &port && other.affinity <= chosen.affinity && !other.gid.is_link_local() &&
        !other.entry->interface.empty() && other.entry->interface != chosen.entry->interface) {
      add_once(rivals, other.entry->interface);
    }
  }
  warn_of_rivals(port, rivals, "the address does not settle it");

  if (rivals.empty() && port.megabits_per_second != 0 &&
      port.megabits_per_second < stock_port().megabits_per_second) {
    warn_once(
        text("ib:// follows the address to {} ({} Gb/s), though the stock method would take {} ({} "
             "Gb/s); to use that, give the servers addresses on it, or set device",
             port.name, port.megabits_per_second / 1e3, stock_port().name,
             stock_port().megabits_per_second / 1e3));
  }
}

void PortChoice::insist_on(const verbs::Port& right, const verbs::Port& greeted_from,
                           const char* peer) {
  if (&right == &stock_port()) {
    notes_.detours.erase(call_.remote().address);
  } else {
    if (notes_.detours.size() == kMostDetours) notes_.detours.clear();
    notes_.detours.insert_or_assign(call_.remote().address, right.name);
  }
  if (&right == &greeted_from) return;
  throw WrongPort{{Errc::unreachable,
                   text("the peer is {} and needs {}, not {}; its next connection begins there",
                        peer, right.name, greeted_from.name)}};
}

// The other ports that the address speaks for at least as much.
std::vector<std::string> PortChoice::ports_as_close_as(const verbs::Port& taken) const {
  const auto best = std::ranges::find(candidates_, &taken, &OwnCandidate::on);
  const wire::Affinity affinity = best == candidates_.end() ? wire::Affinity::none : best->affinity;
  std::vector<std::string> names;
  for (const OwnCandidate& other : candidates_) {
    if (other.on != &taken && other.affinity <= affinity) add_once(names, other.on->name);
  }
  return names;
}

void PortChoice::warn_of_rivals(const verbs::Port& taken, const std::vector<std::string>& rivals,
                                std::string_view why) {
  if (rivals.empty()) return;
  warn_once(text("ib:// had a choice, and {}: it took {} and not {}; set device to choose", why,
                 taken.name, list_text(rivals)));
}

void PortChoice::warn_once(const std::string& warning) {
  if (notes_.warnings_given.insert(warning).second) {
    call_.engine().runtime().log.write(LogLevel::warning, "{}", warning);
  }
}

}  // namespace sluice::connect

#include "cli/stat/sample.hpp"

#include <algorithm>
#include <charconv>
#include <map>

namespace sluice::cli::stat {
namespace {

// Hands out a record's fields in order, and remembers whether all were there and well formed.
class Record {
 public:
  explicit Record(std::string_view line) : rest_{line} {}

  std::string word() {
    const std::string_view field = take_until(rest_, '\t');
    sound_ &= !field.empty();
    return printable(field);
  }

  // It may be empty, or long.
  std::string sentence() { return printable(take_until(rest_, '\t'), SIZE_MAX); }

  std::string identifier() {
    std::string name = word();
    sound_ &= name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
    return name;
  }

  template <typename Number = std::uint64_t>
  Number number() {
    return parse<Number>(take_until(rest_, '\t'));
  }

  // From one to `most`.
  std::vector<std::uint64_t> numbers(std::size_t most) {
    std::vector<std::uint64_t> all;
    for (std::string_view field = take_until(rest_, '\t'); !field.empty();) {
      all.push_back(parse<std::uint64_t>(take_until(field, ' ')));
    }
    sound_ &= !all.empty() && all.size() <= most;
    return all;
  }

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }
  [[nodiscard]] bool sound() const { return sound_; }

 private:
  template <typename Number>
  Number parse(std::string_view field) {
    Number value{};
    const auto [stop, error] = std::from_chars(field.begin(), field.end(), value);
    sound_ &= error == std::errc{} && stop == field.end();
    return value;
  }

  std::string_view rest_;
  bool sound_ = true;
};

CounterSample read_counter(Record& record) {
  CounterSample counter;
  counter.name = record.identifier();
  counter.only_grows = record.word() == "total";
  counter.value = record.number();
  counter.help = record.word();
  return counter;
}

void add_connection(PeerSample& peer, Record& record) {
  peer.device = record.word();
  peer.dialect = record.word();
  peer.bytes_sent += record.number();
  peer.bytes_received += record.number();
  peer.outstanding += record.number();
  peer.window += record.number();
  peer.credits += record.number<int>();
  if (std::string budget = record.identifier(); budget != "nothing") peer.waits_for = budget;
  peer.present_wait_ns = std::max(peer.present_wait_ns, record.number());
  peer.total_wait_ns += record.number();
  peer.held_by_us |= record.number() != 0;
  peer.holds_us |= record.number() != 0;
  if (record.has_more()) peer.requests += record.number();  // Release 0.1.0 ends here.
  peer.key = record.sentence();
  if (peer.key == "-") peer.key.clear();
}

HostSample read_host(Record& record) {
  HostSample host;
  host.name = record.word();
  host.connections = record.number();
  host.bytes_sent = record.number();
  host.bytes_received = record.number();
  host.requests = record.number();
  return host;
}

template <typename Party>
const Party* find_by_name(const std::vector<Party>& sorted, std::string_view name) {
  const auto found = std::ranges::lower_bound(sorted, name, {}, &Party::name);
  return found != sorted.end() && found->name == name ? &*found : nullptr;
}

void add_rail(PeerSample& peer, Record& record) {
  RailSample rail;
  rail.port = record.word();
  rail.peer_port = record.word();
  const std::size_t place = peer.place_of(rail);
  if (place == peer.rails.size()) peer.rails.push_back(rail);
  RailSample& sum = peer.rails[place];
  if (std::string state = record.identifier(); !sum.carries()) sum.state = std::move(state);
  sum.bytes_sent += record.number();
  sum.bytes_received += record.number();
  sum.failovers += record.number();
  if (std::string trouble = record.word(); trouble != "-") sum.trouble = std::move(trouble);
}

}  // namespace

std::size_t PeerSample::place_of(const RailSample& like) const {
  const auto found = std::ranges::find_if(rails, [&](const RailSample& rail) {
    return rail.port == like.port && rail.peer_port == like.peer_port;
  });
  return static_cast<std::size_t>(found - rails.begin());
}

std::uint64_t Sample::connections_with(const std::string& key) const {
  const auto found = connections_by_key.find(key);
  return found == connections_by_key.end() ? 0 : found->second;
}

std::uint64_t Sample::value(std::string_view counter) const {
  const auto found = std::ranges::find(counters, counter, &CounterSample::name);
  return found == counters.end() ? 0 : found->value;
}

const PeerSample* Sample::find_peer(std::string_view name) const {
  return find_by_name(peers, name);
}

const HostSample* Sample::find_host(std::string_view name) const {
  return find_by_name(hosts, name);
}

Result<Sample> parse_snapshot(std::string_view snapshot) {
  if (!snapshot.starts_with("sluice\t") || !snapshot.ends_with("\nend\n")) {
    return failure(Errc::protocol, "its answer is not a whole snapshot");
  }
  Sample sample;
  std::map<std::string, PeerSample> peers;
  while (!snapshot.empty()) {
    const std::string_view line = take_until(snapshot, '\n');
    Record record{line};
    if (const std::string kind = record.word(); kind == "sluice") {
      sample.release = record.word();
      sample.scheme = record.identifier();
      sample.uptime_ns = record.number();
    } else if (kind == "counter") {
      sample.counters.push_back(read_counter(record));
    } else if (kind == "peer") {
      PeerSample& peer = peers[record.word()];
      add_connection(peer, record);
      ++sample.connections_by_key[peer.key];
    } else if (kind == "rail") {
      add_rail(peers[record.word()], record);
    } else if (kind == "host") {
      sample.hosts.push_back(read_host(record));
    } else if (kind == "port") {
      sample.ports.push_back({record.word(), record.identifier()});
    } else if (kind == "oldest") {
      sample.oldest = {record.word(), record.identifier(), record.identifier(), record.number()};
    } else if (kind == "option") {
      sample.options.push_back({record.identifier(), record.word() == "live", record.sentence()});
    } else if (kind == "key") {
      sample.keys.push_back(record.identifier());
    } else if (kind == "refusal") {
      sample.key_refusal = {record.word(), record.number(), record.sentence()};
    } else if (kind == "histogram") {
      sample.histograms.push_back({record.identifier(), record.word(), record.number(),
                                   record.number(), record.numbers(64)});
    }
    if (!record.sound()) return failure(Errc::protocol, "cannot read \"{}\"", printable(line));
  }
  for (auto& [name, peer] : peers) sample.peers.emplace_back(std::move(peer)).name = name;
  std::ranges::sort(sample.hosts, {}, &HostSample::name);
  return sample;
}

}  // namespace sluice::cli::stat

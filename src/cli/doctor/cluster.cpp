// Every server of a configuration. Each is called by a process of its own, which has its own limit
// on lockable memory and cannot hold up the others.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "cli/child.hpp"
#include "cli/doctor/aliases.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/failure.hpp"
#include "cli/strings.hpp"
#include "cli/units.hpp"

namespace sluice::cli::doctor {
namespace {

using Row = nlohmann::ordered_json;

constexpr std::size_t kCallsAtOnce = 64;

struct Server {
  std::string name;
  std::string address;
};

Row row_of(const Server& server, const std::optional<Contact>& contact, const Finding& worst) {
  const auto fact = [&](auto&& of) { return contact ? Row(of(*contact)) : Row{}; };
  const bool sound = worst.level < Level::warning;
  const auto key_of = [](const Contact& c) { return c.key ? to_string(*c.key) : "none"; };
  return {
      {"name", server.name},
      {"address", server.address},
      {"reachable", contact.has_value()},
      {"method", fact([](const Contact& c) { return c.wire_version == 0 ? "stock" : "sluice"; })},
      {"wire_version", fact([](const Contact& c) { return c.wire_version; })},
      {"rails", fact([](const Contact& c) { return c.rails; })},
      {"key", !contact && worst.check == "key" ? Row("refused") : fact(key_of)},
      {"round_trip_ns", fact([](const Contact& c) { return c.round_trip.count(); })},
      {"level", name_of(sound ? Level::ok : worst.level)},
      {"trouble", sound ? Row{} : Row(text("{}: {}", worst.check, worst.fact))},
      {"remedy", sound ? Row{} : Row(worst.remedy)}};
}

Row examine_server(const Options& options, const Server& server) {
  Report steps{false};
  const std::optional<Contact> contact = check_peer(steps, options, server.address);
  if (contact && contact->wire_version == 0) {
    steps.warning("dialect", "it is not on Sluice, or has dialect=stock",
                  "start it with `sluice run`");
  }
  return row_of(server, contact, *std::ranges::max_element(steps.findings(), {}, &Finding::level));
}

class ServerCall {
 public:
  ServerCall(const Options& options, const Server& server, Row& row)
      : server_{server}, row_{row}, child_{[&] {
          std::ofstream answer{answer_path()};
          answer << examine_server(options, server)
                        .dump(-1, ' ', false, Row::error_handler_t::replace);
          return kExitSuccess;
        }} {}

  // Fills in the row, if it has ended.
  bool finish() {
    const std::optional<Child::Ending> ending = child_.poll();
    if (!ending) return false;
    row_ = Row::parse(std::ifstream{answer_path()}, nullptr, false);
    if (row_.is_discarded()) {
      row_ = row_of(server_, std::nullopt,
                    {Level::problem, "this host", "the check " + ending->describe(),
                     "run `sluice doctor` with that address"});
    }
    return true;
  }

 private:
  [[nodiscard]] std::string answer_path() const {
    return text("/proc/self/fd/{}", answer_.number());
  }

  const Server& server_;
  Row& row_;
  Descriptor answer_{memfd_create("sluice-doctor", 0)};
  Child child_;
};

std::vector<Row> examine_servers(const Options& options, const std::vector<Server>& servers) {
  using namespace std::chrono_literals;
  std::vector<Row> rows(servers.size());
  std::list<ServerCall> calls;
  for (std::size_t next = 0; next < servers.size() || !calls.empty();) {
    if (next < servers.size() && calls.size() < kCallsAtOnce) {
      calls.emplace_back(options, servers[next], rows[next]);
      ++next;
    } else if (calls.remove_if(std::mem_fn(&ServerCall::finish)) == 0) {
      std::this_thread::sleep_for(5ms);
    }
  }
  return rows;
}

// The handshake names no release, but each wire version came with one.
const char* method_text(unsigned wire_version) {
  if (wire_version == 0) return "stock";
  return wire_version == 1 ? "Sluice 0.1.0" : "Sluice 0.2.0 or later";
}

void report_row(Report& report, const Row& row) {
  const bool reachable = row.at("reachable");
  std::string fact = row.at("address");
  if (reachable) {
    const unsigned version = row.at("wire_version");
    fact += text(" is {}: wire version {}, {}, key {}, round trip {}", method_text(version),
                 version, counted(row.at("rails"), "rail"), row.at("key").get<std::string>(),
                 format_duration(Duration{row.at("round_trip_ns").get<std::int64_t>()}));
  } else {
    fact += row.at("key") == "refused" ? " refuses this host" : " cannot be reached";
  }
  const std::string name = row.at("name");
  if (row.at("trouble").is_null()) return report.ok(name, fact);
  report.add(reachable && row.at("level") == "warning" ? Level::warning : Level::problem, name,
             text("{}; {}", fact, row.at("trouble").get<std::string>()),
             row.at("remedy").get<std::string>());
}

}  // namespace

void check_cluster(Report& report, Options options, const std::string& path) {
  const Cluster cluster = read_cluster(report, path);
  if (const auto theirs = parse_options(cluster.options, ""); !theirs) {
    report.problem("options", theirs.error().message, "run `sluice doctor --config` on the file");
  } else if (options.key_file.path.empty()) {
    options.key_file = theirs->options.key_file;
    options.keyless = theirs->options.keyless;
  }
  options.stock_dialect = false;  // Or every server would look like stock.
  const std::optional<Options> keyed = check_keys(report, options);
  if (!keyed) return;

  std::vector<Server> servers;
  for (const Alias& alias : cluster.aliases) {
    const std::size_t before = servers.size();
    for (const char* scheme : {"ib", "rdma"}) {
      if (const auto address = alias.address_for(scheme)) servers.push_back({alias.name, *address});
    }
    if (servers.size() == before) {
      report.warning(alias.name, "it listens on neither ib:// nor rdma://, so it was not tried",
                     "see BMIModules and its Alias");
    }
  }
  const std::vector<Row> rows = examine_servers(*keyed, servers);
  for (const Row& row : rows) report_row(report, row);
  report.attach("servers", Row(rows).dump());
}

}  // namespace sluice::cli::doctor

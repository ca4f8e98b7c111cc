#include "cli/doctor/aliases.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/bmi_address.hpp"
#include "base/text.hpp"
#include "cli/doctor/config.hpp"

namespace sluice::cli::doctor {
namespace {

// An ib:// connection begins over TCP. rdma_cm has ports of its own.
std::string port_space_of(const std::string& scheme) { return scheme == "ib" ? "tcp" : scheme; }

class AliasCheck {
 public:
  AliasCheck(Report& report, const Listening& listening) : report_{report}, listening_{listening} {}

  void check(const Alias& alias) {
    const std::size_t problems_before = report_.count(Level::problem);
    claim(alias, alias.name, "the name " + alias.name);
    for (const std::string& address : alias.addresses) check_address(alias, address);
    if (report_.count(Level::problem) > problems_before) return;
    for (const std::string& scheme : listening_.schemes) check_module(alias, scheme);
    if (report_.count(Level::problem) > problems_before) return;
    report_.ok("alias", text("{} is {}", alias.name, fmt::join(alias.addresses, ",")));
  }

 private:
  struct Claim {
    std::size_t line;
    std::string what;
  };

  void check_address(const Alias& alias, const std::string& address) {
    const std::string scheme = scheme_of(address);
    if (is_bmi_scheme(scheme) && !listening_.schemes.empty() &&
        std::ranges::count(listening_.schemes, scheme) == 0) {
      report_.warning("alias",
                      alias.line.about(text("{} will not listen on {}://", alias.name, scheme)),
                      text("add bmi_{} to BMIModules, or take that address out", scheme));
      return;
    }
    // One by one, since their order decides nothing: BMI takes the first method that is running.
    if (!check_address_list(report_, alias.line, address)) return;
    const std::optional<HostPort> place = place_of(address);
    const std::string first = alias.address_for(scheme).value_or(address);
    if (address == first) {
      claim_port(alias, address, place);
    } else if (listening_.binds_specific(alias.name) || !place ||
               place->port != place_of(first).value_or(*place).port) {
      report_.warning(
          "alias",
          alias.line.about(text("{} will listen on {}, and not on {}", alias.name, first, address)),
          "give further addresses of a scheme the first one's port, and leave TCPBindSpecific off");
    }
  }

  void claim_port(const Alias& alias, const std::string& address,
                  const std::optional<HostPort>& place) {
    if (!place) {
      claim(alias, address, address);
      return;
    }
    const std::string port = text("{} {}", port_space_of(scheme_of(address)), place->port);
    // The names in one Alias are all of one host.
    if (claim(alias, text("{} of host {}", port, lowercase(place->host)), address) &&
        !listening_.binds_specific(alias.name)) {
      claim(alias, text("{} of alias {}", port, alias.name), address);
    }
  }

  bool claim(const Alias& alias, const std::string& key, const std::string& what) {
    const auto [earlier, fresh] = claims_.try_emplace(key, Claim{alias.line.number, what});
    if (fresh) return true;
    const auto& [line, rival] = earlier->second;
    report_.problem(
        "alias",
        alias.line.about(rival == what
                             ? text("line {} has {} too", line, what)
                             : text("{} needs the same port as {} on line {}", what, rival, line)),
        "give each server a name of its own, and each of a host's addresses a port of its own");
    return false;
  }

  void check_module(const Alias& alias, const std::string& scheme) {
    if (alias.address_for(scheme)) return;
    report_.problem("alias",
                    alias.line.about(text("{} has no address for bmi_{}", alias.name, scheme)),
                    text("add {}://host:port, or take the module out of BMIModules", scheme));
  }

  Report& report_;
  const Listening& listening_;
  std::map<std::string, Claim> claims_;
};

}  // namespace

std::optional<HostPort> place_of(const std::string& address) {
  const auto parsed = parse_bmi_address(address, scheme_of(address));
  return parsed ? std::optional{*parsed} : std::nullopt;
}

std::optional<Alias> Alias::read(Report& report, const Directive& directive) {
  const std::span words{directive.values};
  if (words.size() < 2) {
    report.problem("alias", directive.line.about("an Alias needs a name and an address"),
                   "write Alias NAME ib://host:3335");
    return std::nullopt;
  }
  return Alias{directive.line, words.front(),
               split_bmi_list(text("{}", fmt::join(words.subspan(1), ",")))};
}

std::optional<std::string> Alias::address_for(std::string_view scheme) const {
  const auto found = std::ranges::find(addresses, scheme, scheme_of);
  return found != addresses.end() ? std::optional{*found} : std::nullopt;
}

bool Listening::binds_specific(const std::string& server) const {
  const auto setting = bind_settings.find(bind_settings.contains(server) ? server : "");
  return setting != bind_settings.end() && setting->second;
}

Cluster read_cluster(Report& report, const std::string& path) {
  constexpr std::string_view kRemedy = "name a server's configuration";
  const auto contents = read_config_file(path);
  if (!contents) {
    report.problem("file", contents.error().message, kRemedy);
    return {};
  }
  const auto lines = lines_of(report, *contents);
  if (!lines) return {};
  std::vector<Alias> aliases;
  std::vector<std::string> modules;
  std::string options;
  for (const Directive& directive : read_directives(*lines)) {
    if (lowercase(directive.key) == "bmimodules") modules = modules_of(directive);
    if (lowercase(directive.key) == "bmiopts" && !directive.values.empty())
      options = directive.values.front();
    if (lowercase(directive.key) != "alias") continue;
    if (auto alias = Alias::read(report, directive)) aliases.push_back(std::move(*alias));
  }
  for (Alias& alias : aliases) {
    std::erase_if(alias.addresses, [&](const std::string& address) {
      return !modules.empty() && std::ranges::count(modules, "bmi_" + scheme_of(address)) == 0;
    });
  }
  if (aliases.empty()) report.problem("file", "there is no Alias", kRemedy);
  return {aliases, options};
}

void check_aliases(Report& report, const std::vector<Alias>& aliases, const Listening& listening) {
  if (aliases.empty()) {
    report.problem("alias", "there is no Alias", "add Alias NAME ib://host:3335 to <Aliases>");
  }
  AliasCheck each{report, listening};
  for (const Alias& alias : aliases) each.check(alias);
}

}  // namespace sluice::cli::doctor

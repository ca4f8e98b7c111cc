// A server's configuration: its sections, BMIModules, BMIOpts and the Alias lines.
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "cli/doctor/config.hpp"
#include "cli/doctor/sections.hpp"

namespace sluice::cli::doctor {
namespace {

class ServerConfig {
 public:
  explicit ServerConfig(Report& report) : report_{report} {}

  void read(const Directive& directive) {
    const Line& line = directive.line;
    const std::string key = lowercase(directive.key);
    const bool ours = key.find("bmi") < key.find('_') || key.find("alias") != std::string::npos;
    if (ours && !check_plain_text(report_, line, line.text)) return;
    sections_.read(directive);
    if (ours && !directive.lost.empty()) {
      report_.problem("file", line.about(text("\"{}\" is lost to the comment", directive.lost)),
                      "put a space before the #");
    } else if (key == "bmimodules") {
      if (check_value(directive, "BMIModules")) modules_ = directive;
    } else if (key == "bmiopts") {
      if (check_value(directive, "BMIOpts")) options_ = directive;
    } else if (key == "alias") {
      if (auto alias = Alias::read(report_, directive)) aliases_.push_back(std::move(*alias));
    } else if (key == "server" || key == "</serveroptions>") {
      server_ = directive.values.empty() ? "" : directive.values.front();
    } else if (key == "tcpbindspecific") {
      listening_.bind_settings[server_] =
          !directive.values.empty() && lowercase(directive.values.front()) == "yes";
    } else if (key == "trustednetwork" && server_.empty()) {
      has_trusted_network_ = true;
    }
  }

  void check() {
    if (modules_) check_modules(*modules_);
    if (options_) check_options(*options_);
    if (!modules_) report_.problem("modules", "there is no BMIModules", "add BMIModules bmi_ib");
    check_aliases(report_, aliases_, listening_);
  }

 private:
  bool check_value(const Directive& directive, std::string_view key) {
    if (!directive.values.empty()) return true;
    report_.problem("file", directive.line.about(text("{} has no value", key)), "give it one");
    return false;
  }

  void check_modules(const Directive& modules) {
    constexpr std::string_view kPrefix = "bmi_";
    const std::vector<std::string> names = modules_of(modules);
    const std::string list = text("{}", fmt::join(names, ","));
    std::vector<std::string>& schemes = listening_.schemes;
    for (const std::string& name : names) {
      if (!name.starts_with(kPrefix) || !is_bmi_scheme(name.substr(kPrefix.size()))) {
        report_.problem("modules", modules.line.about(text("there is no module \"{}\"", name)),
                        "write bmi_ib, bmi_rdma or bmi_tcp, joined by commas");
        schemes.clear();
        return;
      }
      schemes.push_back(name.substr(kPrefix.size()));
    }
    if (!schemes.empty() && is_sluice_scheme(schemes.front())) {
      report_.ok("modules", list);
    } else if (std::ranges::any_of(schemes, is_sluice_scheme)) {
      report_.warning("modules",
                      modules.line.about(text(
                          "bmi_{} stands first, so the servers use it among themselves, not Sluice",
                          schemes.front())),
                      "put bmi_ib or bmi_rdma first");
    } else {
      report_.warning("modules", modules.line.about(list + " leaves Sluice unused"),
                      "add bmi_ib or bmi_rdma, and its address to each Alias");
    }
  }

  void check_options(const Directive& options) {
    if (options.values.size() > 1) {
      report_.problem("options",
                      options.line.about(text("BMIOpts takes one word, so OrangeFS drops all after "
                                              "\"{}\"",
                                              options.values.front())),
                      "leave out the spaces, or put the whole value in quotes");
      return;
    }
    const std::optional<Options> parsed =
        check_bmi_options(report_, options.line, options.values.front());
    if (!parsed) return;
    check_open_modules(report_, options.line, *parsed, listening_.schemes, has_trusted_network_);
    if (parsed->allow.empty()) return;
    for (const Alias& server : aliases_) {
      // A lone server has nobody to call.
      check_server_is_allowed(report_, parsed->allow, server,
                              aliases_.size() > 1 ? Level::problem : Level::warning);
    }
  }

  Report& report_;
  Sections sections_{report_};
  std::optional<Directive> modules_;
  std::optional<Directive> options_;
  std::vector<Alias> aliases_;
  std::string server_;  // Whose <ServerOptions> is being read.
  Listening listening_;
  bool has_trusted_network_ = false;
};

}  // namespace

void check_server_config(Report& report, const std::vector<Line>& lines) {
  ServerConfig config{report};
  for (const Directive& directive : read_directives(lines)) config.read(directive);
  config.check();
}

}  // namespace sluice::cli::doctor

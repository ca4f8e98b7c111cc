#include <nlohmann/json.hpp>

#include "cli/doctor/report.hpp"

namespace sluice::cli::doctor {

std::string Report::to_json() const {
  using Json = nlohmann::ordered_json;
  Json json{{"version", PACKAGE_VERSION},
            {"problems", count(Level::problem)},
            {"warnings", count(Level::warning)},
            {"findings", Json::array()}};
  for (const Finding& finding : findings_) {
    Json entry{{"level", name_of(finding.level)}, {"check", finding.check}, {"fact", finding.fact}};
    if (!finding.remedy.empty()) entry["remedy"] = finding.remedy;
    json["findings"].push_back(entry);
  }
  for (const auto& [name, output] : attachments_) {
    json[name] = Json::accept(output) ? Json::parse(output) : Json(output);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace sluice::cli::doctor

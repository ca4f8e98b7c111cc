#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::cli::doctor {

enum class Level : std::uint8_t { ok, note, warning, problem };

std::string_view name_of(Level level);

struct Finding {
  Level level;
  std::string check;  // "port", "handshake"
  std::string fact;
  std::string remedy;
};

// All that the checks have found. Some of them take a while, so each finding is printed at once.
class Report {
 public:
  explicit Report(bool prints) : prints_{prints} {}

  void ok(std::string_view check, std::string_view fact) { add(Level::ok, check, fact, ""); }
  void note(std::string_view check, std::string_view fact) { add(Level::note, check, fact, ""); }
  // Sluice works, but could do better or may be stopped later.
  void warning(std::string_view check, std::string_view fact, std::string_view remedy) {
    add(Level::warning, check, fact, remedy);
  }
  // Sluice will not work until this is mended.
  void problem(std::string_view check, std::string_view fact, std::string_view remedy) {
    add(Level::problem, check, fact, remedy);
  }
  void add(Level level, std::string_view check, std::string_view fact, std::string_view remedy);

  // What another program has printed, for the JSON form.
  void attach(const std::string& name, std::string output) {
    attachments_[name] = std::move(output);
  }

  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  [[nodiscard]] std::size_t count(Level level) const;
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] std::string to_json() const;

 private:
  bool prints_;
  std::vector<Finding> findings_;
  std::map<std::string, std::string> attachments_;
};

}  // namespace sluice::cli::doctor

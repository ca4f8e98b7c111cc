#include "cli/doctor/report.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/text.hpp"
#include "cli/output.hpp"
#include "cli/strings.hpp"

namespace sluice::cli::doctor {
namespace {

// Findings quote files and peers, which must not steer a terminal.
std::string tamed(std::string_view foreign) {
  std::string safe{foreign};
  std::ranges::replace_if(safe, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return safe;
}

}  // namespace

std::string_view name_of(Level level) {
  constexpr std::array kNames{"ok", "note", "warning", "problem"};
  return kNames.at(static_cast<std::size_t>(level));
}

void Report::add(Level level, std::string_view check, std::string_view fact,
                 std::string_view remedy) {
  const Finding& added =
      findings_.emplace_back(Finding{level, tamed(check), tamed(fact), tamed(remedy)});
  if (!prints_) return;
  std::string lines = text("{:<8} {:<12} {}\n", name_of(level), added.check, added.fact);
  if (!remedy.empty()) lines += text("{:>21} {}\n", "remedy:", added.remedy);
  std::fputs(lines.c_str(), stdout);
  flush_output();
}

std::size_t Report::count(Level level) const {
  return static_cast<std::size_t>(std::ranges::count(findings_, level, &Finding::level));
}

std::string Report::summary() const {
  return text("{}, {}.", counted(count(Level::problem), "problem"),
              counted(count(Level::warning), "warning"));
}

}  // namespace sluice::cli::doctor

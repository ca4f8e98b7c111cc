// Which section of a server's configuration each directive may stand in, as of OrangeFS 2.10.
#pragma once

#include <string_view>
#include <vector>

#include "cli/doctor/directives.hpp"
#include "cli/doctor/report.hpp"

namespace sluice::cli::doctor {

// OrangeFS refuses the whole file for a directive that is out of place, and skips an unknown one.
class Sections {
 public:
  explicit Sections(Report& report) : report_{report} {}

  // Each directive of a file, in order.
  void read(const Directive& directive);

 private:
  void report_unknown(const Directive& directive);

  Report& report_;
  std::vector<std::string_view> open_{""};  // The innermost last. "" is outside them all.
};

}  // namespace sluice::cli::doctor

// OrangeFS's configuration files. They are read as OrangeFS reads them, and not more kindly: a file
// that passes here must work there. No server is called, and names are looked up only to hold
// them against `allow`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.hpp"
#include "cli/doctor/aliases.hpp"
#include "cli/doctor/report.hpp"
#include "cli/doctor/text_file.hpp"

namespace sluice::cli::doctor {

// Either kind of file, told apart by what is in it.
void check_config_file(Report& report, const std::string& path);
void check_config(Report& report, std::string_view contents);

// The rest is shared by the two kinds.

void check_server_config(Report& report, const std::vector<Line>& lines);
void check_tab_file(Report& report, const std::vector<Line>& lines);

// "ib" for "ib-zone://host:3335"; empty if it is no address.
std::string scheme_of(std::string_view address);
bool is_bmi_scheme(std::string_view scheme);
bool is_sluice_scheme(std::string_view scheme);
// At its commas. BMI forgives one at the very end.
std::vector<std::string> split_bmi_list(std::string_view list);
// Of a BMIModules line. OrangeFS joins its words with nothing between them.
std::vector<std::string> modules_of(const Directive& line);

// These report what is wrong, and return whether nothing is.
bool check_plain_text(Report& report, const Line& line, std::string_view value);
bool check_address_list(Report& report, const Line& line, std::string_view list);
// Nothing if the method would not start with them.
std::optional<Options> check_bmi_options(Report& report, const Line& line,
                                         std::string_view options);

// admission.cpp. TrustedNetwork is bmi_tcp's own.
void check_key_options(Report& report, const Line& line, const Options& options);
void check_open_modules(Report& report, const Line& line, const Options& options,
                        const std::vector<std::string>& schemes, bool has_trusted_network);
void check_server_is_allowed(Report& report, const std::vector<IpRange>& allow, const Alias& server,
                             Level gravity);

}  // namespace sluice::cli::doctor

// OrangeFS's configuration files. They are read as OrangeFS reads them, and not more kindly: a file
// that passes here must work there. No name is looked up and no server is called.
#pragma once

#include <string>
#include <string_view>
#include <vector>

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
bool is_sluice_scheme(std::string_view scheme);

// These report what is wrong, and return whether nothing is.
bool check_plain_text(Report& report, const Line& line, std::string_view value);
bool check_address_list(Report& report, const Line& line, std::string_view list);
void check_bmi_options(Report& report, const Line& line, std::string_view options);

}  // namespace sluice::cli::doctor

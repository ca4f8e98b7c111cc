// The layout of --help. Included by main.cpp alone, for it brings in CLI11.
#pragma once

#include <CLI/CLI.hpp>
#include <cstddef>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace sluice::cli {

// The shell's completion reads the help, so it must not change with CLI11's version. A newer CLI11
// wraps lines, those of the examples too.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode) const override {
    std::string usage = name + " [OPTIONS]";
    std::string positionals;
    for (const CLI::Option* option : app->get_options(&CLI::Option::get_positional)) {
      usage += " " + make_option_usage(option);
      positionals += row(option->get_name(), option->get_description());
    }
    std::string subcommands;
    for (const CLI::App* command : app->get_subcommands({})) {
      subcommands += row(command->get_name(), command->get_description());
    }
    if (!subcommands.empty()) usage += " [SUBCOMMAND]";

    return text("{}\nUsage: {}\n{}{}{}\n{}\n", app->get_description(), usage,
                section("Positionals", positionals), flags(*app),
                section("Subcommands", subcommands), app->get_footer());
  }

 private:
  static std::string flags(const CLI::App& app) {
    std::vector<std::string> sections;
    for (const std::string& group : app.get_groups()) {
      std::string rows;
      for (const CLI::Option* option : app.get_options(&CLI::Option::nonpositional)) {
        if (option->get_group() == group) rows += flag(*option);
      }
      const bool is_default = group == app.get_help_ptr()->get_group();
      if (!group.empty()) sections.push_back(section(is_default ? "Options" : group, rows));
    }
    return CLI::detail::join(sections, "\n");
  }

  static std::string flag(const CLI::Option& option) {
    const std::string value = option.get_type_size() == 0 ? "" : " " + option.get_type_name();
    const std::string fallback = option.get_default_str();
    return row(option.get_name(false, true) + value,
               option.get_description() + (fallback.empty() ? "" : " [" + fallback + "]"));
  }

  static std::string row(const std::string& name, const std::string& help) {
    constexpr std::size_t kWidth = 28;
    if (name.size() < kWidth) return text("  {:{}}{}\n", name, kWidth, help);
    return text("  {}\n  {:{}}{}\n", name, "", kWidth, help);
  }

  static std::string section(const std::string& title, const std::string& rows) {
    return rows.empty() ? "" : text("\n{}:\n{}", title, rows);
  }
};

}  // namespace sluice::cli

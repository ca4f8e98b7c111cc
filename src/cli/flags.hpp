// The kinds of flag that subcommands share. Included by main.cpp alone, for it brings in CLI11.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/options.hpp"
#include "cli/fabric.hpp"
#include "cli/failure.hpp"
#include "cli/units.hpp"

namespace sluice::cli {

// Adds flags to one group of a subcommand's help. A variable's present value is shown as the
// default, unless it is a std::optional.
class Flags {
 public:
  Flags(CLI::App& command, std::string group) : command_(command), group_(std::move(group)) {}

  CLI::Option* flag(const std::string& name, bool& variable, const std::string& help) {
    return command_.add_flag(name, variable, help)->group(group_);
  }

  template <typename Variable, typename Number>
  CLI::Option* number(const std::string& name, Variable& variable, Number least, Number most,
                      const std::string& help) {
    CLI::Option* const option = add(name, "N", help, [&variable, least, most](Text text) {
      variable = static_cast<Number>(parse_number(text, least, most));
    });
    if constexpr (std::is_same_v<Variable, Number>) option->default_str(std::to_string(variable));
    return option;
  }

  CLI::Option* size(const std::string& name, std::uint64_t& variable, std::uint64_t least,
                    std::uint64_t most, const std::string& help) {
    return add(name, "SIZE", help,
               [&variable, least, most](Text text) { variable = parse_size(text, least, most); })
        ->default_str(format_bytes(variable));
  }

  CLI::Option* sizes(const std::string& name, std::vector<std::uint64_t>& variable,
                     std::uint64_t most, const std::string& help) {
    return add(name, "SIZE,...", help, [&variable, most](Text list) {
      for (Text text : split(list)) {
        if (!variable.empty() && text.size() == 3 && text.starts_with('0') && is_digits(text)) {
          throw UsageError("'" + list + "' is read as a list; write a size without commas");
        }
        variable.push_back(parse_size(text, 0, most));
      }
    });
  }

  template <typename Variable>
  CLI::Option* duration(const std::string& name, Variable& variable, const std::string& help) {
    CLI::Option* const option =
        add(name, "TIME", help, [&variable](Text text) { variable = parse_duration(text); });
    if constexpr (std::is_same_v<Variable, Duration>) {
      option->default_str(format_duration(variable));
    }
    return option;
  }

  CLI::Option* word(const std::string& name, std::string& variable,
                    const std::vector<std::string_view>& choices, const std::string& help) {
    return add(name, CLI::detail::join(choices, "|"), help,
               [&variable, choices](Text text) { variable = choices[position_of(text, choices)]; })
        ->default_str(variable);
  }

  // A list of an enumeration's values, `choices` being their names in order.
  template <typename Enum>
  CLI::Option* names(const std::string& name, std::vector<Enum>& variable,
                     std::span<const std::string_view> choices, const std::string& help) {
    const auto name_of = [choices](Enum value) { return choices[static_cast<std::size_t>(value)]; };
    const auto store = [&variable, choices](Text list) {
      variable.clear();
      for (Text text : split(list)) {
        variable.push_back(static_cast<Enum>(position_of(text, choices)));
      }
    };
    return add(name, "LIST", help + ": " + CLI::detail::join(choices, ", "), store)
        ->default_str(variable.size() == choices.size() ? "all"
                                                        : CLI::detail::join(variable, name_of));
  }

  CLI::Option* address(const std::string& name, std::string& variable, const std::string& help) {
    return add(name, "ADDRESS", help, [&variable](Text text) {
      check_address(text);
      variable = text;
    });
  }

  CLI::Option* host(const std::string& name, std::string& variable, const std::string& help) {
    return add(name, "HOST", help, [&variable](Text text) { variable = text; })
        ->default_str(variable);
  }

  CLI::Option* path(const std::string& name, std::string& variable, const std::string& help) {
    return add_verbatim(name, "FILE", help, [&variable](Text text) {
      if (text.empty()) throw UsageError("the file's name is empty");
      variable = text;
    });
  }

 private:
  using Text = const std::string&;

  // A value that was pasted, or read from a file, may come with a space or a CR.
  CLI::Option* add(const std::string& name, const std::string& type, const std::string& help,
                   std::function<void(Text)> store) {
    return add_verbatim(name, type, help, [store = std::move(store)](Text text) {
      store(CLI::detail::trim_copy(text));
    });
  }

  CLI::Option* add_verbatim(const std::string& name, const std::string& type,
                            const std::string& help, std::function<void(Text)> store) {
    const auto callback = [name, store = std::move(store)](const CLI::results_t& words) {
      try {
        store(words.back());
      } catch (const UsageError& error) {
        throw CLI::ValidationError(name.substr(name.find("--")), error.what());
      }
      return true;
    };
    return command_.add_option(name, callback, help)
        ->type_name(type)
        ->group(group_)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  static std::vector<std::string> split(Text list) {
    std::vector<std::string> items = CLI::detail::split(list, ',');
    for (std::string& item : items) CLI::detail::trim(item);
    return items;
  }

  static bool is_digits(Text text) { return text.find_first_not_of("0123456789") == text.npos; }

  static std::uint64_t parse_number(Text text, std::uint64_t least, std::uint64_t most) {
    std::uint64_t number = 0;
    const char* const last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, number);
    if (error == std::errc{} && end == last && number >= least && number <= most) return number;
    throw UsageError("'" + text + "' is not a number from " + format_count(least) + " to " +
                     format_count(most));
  }

  static std::uint64_t parse_size(Text text, std::uint64_t least, std::uint64_t most) {
    const std::uint64_t bytes = parse_bytes(text);
    if (bytes >= least && bytes <= most) return bytes;
    throw UsageError("'" + text + "' is not from " + format_count(least) + " to " +
                     format_count(most) + " bytes");
  }

  static std::size_t position_of(Text text, std::span<const std::string_view> choices) {
    const auto found = std::ranges::find(choices, text);
    if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
    throw UsageError("'" + text + "' is not one of " + CLI::detail::join(choices, ", "));
  }

  CLI::App& command_;
  std::string group_;
};

inline void add_fabric_flags(CLI::App& command, FabricSettings& settings) {
  Flags place{command, "Place (by default, both roles on this host)"};
  CLI::Option* const listen =
      place.address("--listen", settings.listen, "Be only the server, at ib://host:port");
  CLI::Option* const connect =
      place.address("--connect", settings.connect, "Use the server at this address")
          ->excludes(listen);
  place.word("--scheme", settings.scheme, {"ib", "rdma"}, "Connect over TCP, or with rdma_cm")
      ->excludes(listen, connect);
  place.host("--host", settings.host, "This host's address; with rdma, that of the RDMA port")
      ->excludes(listen, connect);

  Flags adapter{command, "Adapter (see also SLUICE_OPTIONS and SLUICE_SOFT)"};
  adapter.number("-q,--send-queue", settings.send_queue, 0U, 65536U,
                 "Depth of each send queue; 0 leaves it to the method");
  adapter.number("--rails", settings.rails, 1U, kMostRails,
                 "The most pairs of ports to use; the soft adapter gets as many");
  adapter.word("--dialect", settings.dialect, {"auto", "stock"},
               "With stock, speak only the protocol of OrangeFS's own method");
  adapter.flag("--soft", settings.soft, "Use the soft adapter even if there is a device");
  const std::vector profiles(kProfileNames.begin(), kProfileNames.end());
  adapter.word("--profile", settings.profile, profiles, "Use the soft adapter, imitating this one");
  adapter
      .word("--server-profile", settings.server_profile, profiles,
            "Have the server imitate another one")
      ->excludes(listen, connect);
}

}  // namespace sluice::cli

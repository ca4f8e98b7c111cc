#include "cli/live_options.hpp"

#include <algorithm>
#include <climits>
#include <cstdio>

#include "base/ip_address.hpp"
#include "base/option_syntax.hpp"
#include "cli/failure.hpp"
#include "cli/stat/processes.hpp"
#include "cli/strings.hpp"

namespace sluice::cli {
namespace {

std::string title_of(const stat::Sample& method) {
  return text("{} ({}), {}://", method.program, method.pid, method.scheme);
}

std::string key_lines(const stat::Sample& method) {
  const auto line = [&](const std::string& what, const std::string& key) {
    return text("  {}: {}\n", what, counted(method.connections_with(key), "connection"));
  };
  std::string lines;
  for (const std::string& key : method.keys) lines += line("key " + key, key);
  for (const auto& [key, count] : method.connections_by_key) {
    if (key.empty() || std::ranges::count(method.keys, key) > 0) continue;
    lines += line("retired key " + key, key);
  }
  return lines.empty() ? "" : "\n" + lines + line("no key", "");
}

std::string describe(const stat::Sample& method) {
  if (method.options.empty()) {
    throw Failure(text("{} runs Sluice {}, which does not tell its options", title_of(method),
                       method.release));
  }
  std::string page = title_of(method) + '\n';
  std::vector<std::string> live;
  for (const auto& [key, is_live, value] : method.options) {
    page += text("  {}={}\n", key, value);
    if (is_live) live.push_back(key);
  }
  return page + key_lines(method) +
         text("\n`sluice set` changes {}. The others need a restart.\n", list_text(live));
}

struct Change {
  std::vector<pid_t> pids;
  std::string settings;
};

Change parse_change(const SetSettings& given) {
  Change change;
  for (const std::string& word : given.words) {
    const auto pid = parse_decimal(trimmed(word), INT_MAX);
    if (pid > 0U && change.settings.empty()) {
      change.pids.push_back(static_cast<pid_t>(*pid));
    } else {
      change.settings += (change.settings.empty() ? "" : " ") + word;
    }
  }
  if (given.all == !change.pids.empty()) {
    throw UsageError("name processes or give --all, as in: sluice set 4242 log=info");
  }
  if (split_settings(change.settings).empty()) {
    throw UsageError("there is nothing to set; write settings such as log=info");
  }
  return change;
}

// Returns what to tell the user.
Result<std::string> carry_out(const stat::Sample& method, const std::string& settings,
                              bool evicts) {
  if (method.options.empty()) {
    return failure(Errc::protocol, "Sluice {} needs a restart for any change", method.release);
  }
  const auto answer = stat::send_change(method.pid, method.scheme,
                                        text("{}\n{}\n", evicts ? "evict" : "keep", settings));
  if (!answer) return forward_failure(answer);
  std::string_view rest = trimmed(*answer);
  if (take_until(rest, '\t') != "done") {
    return failure(Errc::invalid_argument, "{}; nothing has changed",
                   rest.empty() ? "it hung up" : printable(rest, SIZE_MAX));
  }
  const std::uint64_t outsiders = parse_decimal(rest, UINT64_MAX).value_or(0);
  if (outsiders == 0) return "changed";
  return text("changed; {} would not be let in now{}", counted(outsiders, "connection"),
              evicts ? ", and must qualify again or end" : ", but may stay (see --evict)");
}

}  // namespace

std::string options_in_force(pid_t pid) {
  const auto methods = stat::sample_process(pid);
  if (!methods) throw Failure(text("process {}: {}", pid, methods.error().message));
  std::string pages;
  for (const stat::Sample& method : *methods)
    pages += (pages.empty() ? "" : "\n") + describe(method);
  return pages;
}

int run(const SetSettings& settings) {
  const Change change = parse_change(settings);
  const stat::Survey found = stat::survey(change.pids);
  // No failure, since a rotation visits idle nodes too.
  if (found.samples.empty() && found.unreadable.empty()) std::puts("No process runs Sluice.");

  int status = kExitSuccess;
  const auto complain = [&](const std::string& who, const std::string& why) {
    std::fputs(text("sluice: {}: {}\n", who, why).c_str(), stderr);
    status = kExitFailure;
  };
  for (const stat::Unreadable& process : found.unreadable) {
    complain(text("process {}", process.pid), process.why);
  }
  for (const stat::Sample& method : found.samples) {
    if (const auto outcome = carry_out(method, change.settings, settings.evict)) {
      std::fputs(text("{}: {}\n", title_of(method), *outcome).c_str(), stdout);
    } else {
      complain(title_of(method), outcome.error().message);
    }
  }
  return status;
}

}  // namespace sluice::cli

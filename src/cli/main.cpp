// The command line. CLI11 is slow to compile, so it is kept to this file: each subcommand's flags
// fill a plain struct, and its work is done elsewhere.

#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "cli/doctor/doctor.hpp"
#include "cli/failure.hpp"
#include "cli/flags.hpp"
#include "cli/help_formatter.hpp"
#include "cli/keygen.hpp"
#include "cli/live_options.hpp"
#include "cli/option_list.hpp"
#include "cli/output.hpp"
#include "cli/perf/perf.hpp"
#include "cli/run/run.hpp"
#include "cli/stat/stat.hpp"
#include "cli/stress/stress.hpp"

namespace sluice::cli {
namespace {

// What the chosen subcommand will do once parsing is over. Returns the exit status.
using Action = std::function<int()>;

constexpr std::uint64_t kLargestCount = 1'000'000'000;
constexpr unsigned kLargestPid = 1U << 22U;
constexpr std::uint64_t kLargestSize = 1024 * 1024 * kGiB;

constexpr const char* kStressExamples = R"(Examples:
  sluice stress                           32 clients through a send queue of 4
  sluice stress -w read,write -n 100      100 scattered reads a client, then 100 writes
  sluice stress -w write -s 10G -c 1 -n 1 one 10 GiB stream
  sluice stress --faults -d 20m           faults of every kind for 20 minutes
  sluice stress --profile bnxt_re --server-profile mlx5
  sluice stress --listen ib://server:3335
  sluice stress --connect ib://server:3335

Exit status: 0 if every byte and operation was right, 1 if not, 2 for a bad command line.)";

constexpr const char* kPerfExamples = R"(Examples:
  sluice perf                             every case, at the sizes that suit it
  sluice perf --case latency --size 8
  sluice perf --case bandwidth --all-sizes --json
  sluice perf --listen ib://server:3335
  sluice perf --connect ib://server:3335)";

constexpr const char* kRunExamples = R"(Examples:
  sluice run pvfs2-server /etc/orangefs/orangefs.conf
  sluice run pvfs2-client
  sluice run pvfs2-ping -m /mnt/orangefs

Exit status: the command's; 125 if Sluice cannot take over, and then the command is not run;
126 if it cannot be run; 127 if it was not found.)";

constexpr const char* kDoctorExamples = R"(Examples:
  sluice doctor                           devices, ports, limits and a loopback transfer
  sluice doctor ib://server:3335          each step of a connection; harmless to a live server
  sluice doctor --config /etc/pvfs2tab
  sluice doctor --cluster orangefs.conf   a row for each server
  sluice doctor --pid 4242                has Sluice taken over in this process?
  sluice doctor --full                    try this adapter, and write a report on it

It heeds SLUICE_OPTIONS. Exit status: 0 if it finds no problem, 1 if it does.)";

constexpr const char* kStatExamples = R"(Examples:
  sluice stat                             every process of this user that runs Sluice
  sluice stat --watch $(pidof pvfs2-server)
  sluice stat --since-start 4242
  sluice stat --prometheus --peers 0)";

constexpr const char* kOptionsExamples = R"(Examples:
  sluice options | grep limit
  sluice options --pid $(pidof pvfs2-server)
  SLUICE_OPTIONS=device=mlx5_1,log=info sluice doctor)";

constexpr const char* kSetExamples = R"(Examples:
  sluice set 4242 log=debug
  sluice set --all key_file=/etc/sluice.key     read the keys again
  sluice set --evict $(pidof pvfs2-server) allow=10.1.0.0/16 keyless=none

It changes log, allow, key_file and keyless, until the process ends. The other options need a
restart. Exit status: 0 if every process has changed, 1 if not, 2 for a bad command line.)";

constexpr const char* kKeygenExamples = R"(Examples:
  sluice keygen /etc/sluice.key           a new file, which only its owner can read
  sluice keygen --add /etc/sluice.key     a second key in it, to begin a rotation)";

void add_workload_flags(Flags flags, stress::Settings& settings) {
  flags.names("-w,--workload", settings.workloads, stress::kWorkloadNames,
              "What the clients do, one after another");
  flags.number("-c,--clients", settings.clients, 1U, 4096U, "Client processes");
  flags.number("-t,--threads", settings.threads, 1U, 16U, "Threads in each process");
  flags.number("--depth", settings.depth, 1U, 4096U, "Jobs that each client thread keeps open");
  flags.size("-s,--size", settings.flow_bytes, 0, kLargestSize, "Bytes in a read or a write");
  flags.size("--message-size", settings.message_bytes, 1, stress::kLargestMessage,
             "Longer reads and writes are cut into messages of this size");
  flags.number("-p,--pieces", settings.pieces, 1U, 100'000U,
               "Pieces of a client's memory in each message");
  flags.number("--seed", settings.seed, std::uint64_t{0}, UINT64_MAX,
               "Chooses the data, the mixed jobs and the faults");
}

void add_stress(CLI::App& app, Action& action) {
  const auto settings = std::make_shared<stress::Settings>();
  CLI::App* const command = app.add_subcommand(
      "stress", "Load a server as a file system's clients would, and check every byte");
  command->footer(kStressExamples);
  command->add_flag("--json", settings->json, "Print only the result, as JSON");
  add_workload_flags({*command, "Workload"}, *settings);

  Flags length{*command, "Length"};
  CLI::Option* const duration =
      length.duration("-d,--duration", settings->duration, "How long to run")
          ->default_str(format_duration(stress::kDefaultDuration));
  CLI::Option* const count =
      length
          .number("-n,--count", settings->count, std::uint64_t{1}, kLargestCount,
                  "Instead, this many jobs of each workload in each client thread")
          ->excludes(duration);
  length.duration("--stall-timeout", settings->stall_timeout,
                  "Fail if a job makes no progress for this long");

  Flags faults{*command, "Faults"};
  CLI::Option* const enabled =
      faults.flag("--faults", settings->faults, "Strike processes and their links during the run")
          ->excludes(count);
  faults.names("--fault-kinds", settings->fault_kinds, stress::kFaultNames, "Only these")
      ->default_str("all")
      ->needs(enabled);
  faults.duration("--fault-interval", settings->fault_interval, "Time between faults")
      ->needs(enabled);

  add_fabric_flags(*command, settings->fabric);
  command->get_option("--listen")->excludes(count);
  command->get_option("--send-queue")->default_str(std::to_string(stress::kDefaultSendQueue));
  command->get_option("--profile")->default_str(stress::kDefaultProfile);
  command->callback([&action, settings] { action = [settings] { return run(*settings); }; });
}

void add_perf(CLI::App& app, Action& action) {
  const auto settings = std::make_shared<perf::Settings>();
  CLI::App* const command =
      app.add_subcommand("perf", "Measure latency, message rate and bandwidth");
  command->footer(kPerfExamples);
  command->add_flag("--json", settings->json, "Print the results as JSON, with counts per message");

  Flags flags{*command, "Measurement"};
  flags.names("--case", settings->cases, perf::kCaseNames, "What to measure");
  CLI::Option* const sizes =
      flags.sizes("-s,--size", settings->sizes, perf::kLargestSize, "Message sizes");
  flags.flag("-a,--all-sizes", settings->all_sizes, "Each power of two from 2 B to 8 MiB")
      ->excludes(sizes);
  CLI::Option* const time = flags.duration("-d,--duration", settings->time, "Time for each size");
  flags
      .number("-n,--iterations", settings->iterations, std::uint64_t{1}, kLargestCount,
              "Instead, this many messages or round trips")
      ->excludes(time);
  flags.number("--depth", settings->depth, std::uint64_t{1}, perf::kLargestDepth,
               "Operations open in a stream, if not the case's own");
  flags.number("-p,--pieces", settings->pieces, std::uint64_t{1}, perf::kMostPieces,
               "Pieces of each receive, if not the case's own");
  flags.word("--memory", settings->memory, {"bmi", "heap"},
             "Take all buffers from BMI_memalloc, or from the heap");
  flags.flag("--wait", settings->wait,
             "Wait up to 10 ms in each test, as OrangeFS does, and do not poll");

  add_fabric_flags(*command, settings->fabric);
  command->callback([&action, settings] { action = [settings] { return run(*settings); }; });
}

void add_doctor(CLI::App& app, Action& action) {
  const auto settings = std::make_shared<doctor::Settings>();
  CLI::App* const command = app.add_subcommand(
      "doctor", "Check this host, a server, a configuration or a process, and say what to mend");
  command->footer(kDoctorExamples);

  Flags subject{*command, "Subject (by default, this host)"};
  CLI::Option* const address = command->add_option_function<std::string>(
      "ADDRESS", [settings](const std::string& text) { settings->address = text; },
      "A server, as ib://host:port");
  CLI::Option* const config =
      subject.path("--config", settings->config, "A server's configuration, or a tab file")
          ->excludes(address);
  CLI::Option* const cluster =
      subject.path("--cluster", settings->cluster, "Every server of this configuration")
          ->excludes(address, config);
  CLI::Option* const pid = subject.number("--pid", settings->pid, 1U, kLargestPid, "A process")
                               ->excludes(address, config, cluster);
  CLI::Option* const full =
      subject.flag("--full", settings->full, "This host, then conformance, stress and perf")
          ->excludes(address, config, cluster, pid);
  subject.path("--conformance", settings->conformance, "Another suite than the installed one")
      ->needs(full);
  subject.flag("--soft", settings->soft, "Use the soft adapter");

  Flags output{*command, "Output"};
  output.flag("--json", settings->json, "Print the report as JSON");
  output.path("--report", settings->report_path,
              std::string{"Also write it there; with --full, to "} + doctor::kDefaultReportPath);
  command->callback([&action, settings] { action = [settings] { return run(*settings); }; });
}

void add_stat(CLI::App& app, Action& action) {
  const auto settings = std::make_shared<stat::Settings>();
  CLI::App* const command =
      app.add_subcommand("stat", "Show what running processes move, and what they wait for");
  command->footer(kStatExamples);
  command->add_option("PID", settings->pids, "Only these processes")
      ->check(CLI::Range(1U, kLargestPid));

  Flags flags{*command, "Output"};
  CLI::Option* const interval =
      flags.duration("-i,--interval", settings->interval, "Rates are over this long");
  CLI::Option* const watch = flags.flag("-w,--watch", settings->watch, "Show it again and again");
  flags.flag("--since-start", settings->since_start, "Instead, averages since the start, at once")
      ->excludes(interval, watch);
  flags.number("-n,--count", settings->count, std::uint64_t{1}, kLargestCount, "This many times")
      ->needs(watch);
  flags.number("--peers", settings->peers, std::uint64_t{0}, kLargestCount,
               "Most peers in a list; by default 5, and all for programs");
  flags.number("--hosts", settings->hosts, std::uint64_t{0}, kLargestCount, "The same for hosts");
  flags.word("--sort", settings->sort, {"bytes", "requests"},
             "What puts a peer or host first; by default a peer's bytes and a host's requests");
  CLI::Option* const json = flags.flag("--json", settings->json, "Print one line of JSON");
  flags.flag("--prometheus", settings->prometheus, "Print totals in Prometheus's text format")
      ->excludes(json, watch, interval);
  command->callback([&action, settings] { action = [settings] { return run(*settings); }; });
}

void add_options(CLI::App& app, Action& action) {
  struct Settings {
    std::string format = "text";
    std::optional<unsigned> pid;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App* const command =
      app.add_subcommand("options", "List the keys of SLUICE_OPTIONS, with their defaults");
  command->footer(kOptionsExamples);
  Flags flags{*command, "Output"};
  CLI::Option* const format =
      flags.word("--format", settings->format, {"text", "markdown", "man"}, "The markup");
  flags.number("--pid", settings->pid, 1U, kLargestPid, "Instead, those in force in this process")
      ->excludes(format);
  command->callback([&action, settings] {
    action = [settings] {
      std::cout << (settings->pid ? options_in_force(static_cast<pid_t>(*settings->pid))
                                  : option_list(settings->format));
      return kExitSuccess;
    };
  });
}

void add_set(CLI::App& app, Action& action) {
  const auto settings = std::make_shared<SetSettings>();
  CLI::App* const command = app.add_subcommand("set", "Change options of running processes");
  command->footer(kSetExamples);
  command->add_option("WORD", settings->words, "Process ids, and then KEY=VALUE settings");
  command->add_flag("--all", settings->all, "Every process that runs Sluice");
  command->add_flag("--evict", settings->evict,
                    "Also shut out the connected peers that would not be let in now");
  command->callback([&action, settings] { action = [settings] { return run(*settings); }; });
}

void add_keygen(CLI::App& app, Action& action) {
  const auto settings = std::make_shared<KeygenSettings>();
  CLI::App* const command = app.add_subcommand("keygen", "Make a shared key, for key_file");
  command->footer(kKeygenExamples);
  command->add_option("FILE", settings->path, "The key file")->required();
  command->add_flag("--add", settings->add, "Add a second key to a file that has one");
  command->callback([&action, settings] { action = [settings] { return run(*settings); }; });
}

// For --help alone: CLI11 would rewrite some of a command's words, so command_to_run() takes them.
void add_run(CLI::App& app) {
  CLI::App* const command =
      app.add_subcommand("run", "Run an installed OrangeFS program with Sluice as its method");
  command->footer(kRunExamples);
  command->add_option("COMMAND", "The program and its arguments")->expected(1, -1)->required();
}

// The words after `sluice run [--]`; empty for any other command line.
std::span<char* const> command_to_run(std::span<char* const> words) {
  if (words.size() < 3 || std::string_view{words[1]} != "run") return {};
  if (std::string_view{words[2]} == "--") return words.subspan(3);
  return words.subspan(words[2][0] == '-' ? words.size() : 2);
}

int parse_and_run(int argc, char** argv) {
  const auto command = command_to_run({argv, static_cast<std::size_t>(argc)});
  if (!command.empty()) return run_command(command);
  require_output();

  CLI::App app{"Sluice: an RDMA network method for BMI, the message layer of OrangeFS.", "sluice"};
  app.set_version_flag("-V,--version", "sluice " PACKAGE_VERSION);
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<HelpFormatter>());
  app.footer("Start with `sluice stress`, which needs no RDMA device. Each subcommand has --help.");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return std::string{"sluice: "} + error.what() + "\nRun with --help for more information.\n";
  });

  Action action;
  add_stress(app, action);
  add_perf(app, action);
  add_run(app);
  add_doctor(app, action);
  add_stat(app, action);
  add_options(app, action);
  add_set(app, action);
  add_keygen(app, action);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitSuccess : kExitUsage;
  }
  if (action) return action();
  std::cerr << app.help();
  return kExitUsage;
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) {
  using namespace sluice::cli;
  try {
    const int status = parse_and_run(argc, argv);
    flush_output();
    return status;
  } catch (const UsageError& error) {
    std::cerr << "sluice: " << error.what() << '\n';
    return kExitUsage;
  } catch (const std::exception& error) {
    std::cerr << "sluice: " << error.what() << '\n';
    return kExitFailure;
  }
}

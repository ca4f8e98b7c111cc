// Doctor's examinations. Each adds findings to a report, and stops where nothing more can be told.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>

#include "base/options.hpp"
#include "cli/doctor/report.hpp"
#include "verbs/port_table.hpp"

namespace sluice::cli::doctor {

// system.cpp
void describe_system(Report& report);
std::optional<Options> check_options(Report& report);
// Returns the options with their keys read.
std::optional<Options> check_keys(Report& report, const Options& options);
// Compares the kernel's devices with those that libibverbs lists. False if none can be opened.
bool check_kernel_devices(Report& report, const std::vector<std::string>& listed);
void check_descriptor_limit(Report& report);

// process.cpp
void check_process(Report& report, pid_t pid);

// subnets.cpp
void check_subnets(Report& report, const verbs::Ports& ports);

// host.cpp
struct Usable {
  std::string scheme;
  std::string host;
  std::string port;  // "mlx5_0:1"
  bool iwarp;
};
// Returns a way in which this host has reached itself, if there is one.
std::optional<Usable> check_host(Report& report, const Options& options);

// peer.cpp
struct Contact {
  std::uint16_t wire_version;  // 0 is the stock protocol.
  std::size_t rails;           // That work.
  std::chrono::nanoseconds round_trip;
  std::optional<Fingerprint> key;
};
// Nothing unless packets of every size have passed.
std::optional<Contact> check_peer(Report& report, const Options& options,
                                  const std::string& address);
// Connects this host to itself and moves data. A failure is reported at `gravity`.
bool check_loopback(Report& report, const Options& options, const Usable& way, Level gravity);

// cluster.cpp: check_peer() for each server of a configuration, side by side. Unless the options
// name a key file, it takes the configuration's.
void check_cluster(Report& report, Options options, const std::string& path);

// trials.cpp: the conformance suite, stress and perf, each as a program of its own.
void run_trials(Report& report, const Usable& way, const std::string& conformance_program);

}  // namespace sluice::cli::doctor

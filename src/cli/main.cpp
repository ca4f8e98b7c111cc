// The command line. CLI11 is slow to compile, so it is kept to this file: each subcommand's flags
// fill a plain struct, and its work is done elsewhere.

#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <iostream>

#include "cli/failure.hpp"

namespace sluice::cli {
namespace {

// What the chosen subcommand will do once parsing is over. Returns the exit status.
using Action = std::function<int()>;

int parse_and_run(int argc, char** argv) {
  CLI::App app{"Sluice: an RDMA network method for BMI, the message layer of OrangeFS.", "sluice"};
  app.set_version_flag("-V,--version", "sluice " PACKAGE_VERSION);
  app.require_subcommand(0, 1);

  Action action;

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
    return parse_and_run(argc, argv);
  } catch (const UsageError& error) {
    std::cerr << "sluice: " << error.what() << '\n';
    return kExitUsage;
  } catch (const std::exception& error) {
    std::cerr << "sluice: " << error.what() << '\n';
    return kExitFailure;
  }
}

#include "cli/listening.hpp"

#include "base/bmi_address.hpp"
#include "cli/bmi.hpp"
#include "cli/environment.hpp"
#include "cli/failure.hpp"
#include "connect/socket_address.hpp"
#include "verbs/port_table.hpp"

namespace sluice::cli {
namespace {

// The method reports whatever is wrong here when it starts.
bool may_have_several_rails() {
  const auto parsed = parse_options("", kMethodOptions.text());
  if (!parsed || parsed->options.rails == 1) return false;
  const SteadyClock clock;
  Log log{clock, LogLevel::error, [](LogLevel, std::string_view) {}};
  const auto table = verbs::read_port_table(
      parsed->options, [&](const std::string& name) { return verbs::Device::open(name, log); });
  return table && verbs::allowed_ports(*table, parsed->options).size() > 1;
}

// One TCP address serves every rail then, and a test on one host stays out of the network's reach.
bool is_ib_on_loopback(const std::string& address) {
  const auto found = parse_bmi_address(address, "ib").and_then(connect::resolve);
  return found && !found->empty() && found->front().endpoint().address.is_loopback();
}

}  // namespace

void start_server(const std::string& address) {
  const std::string method = "bmi_" + address.substr(0, address.find_first_of(":-"));
  const bool everywhere = !is_ib_on_loopback(address) && may_have_several_rails();
  const int flags = BMI_INIT_SERVER | BMI_AUTO_REF_COUNT | (everywhere ? 0 : BMI_TCP_BIND_SPECIFIC);
  const int result = BMI_initialize(method.c_str(), address.c_str(), flags, nullptr);
  if (result < 0) throw Failure("cannot listen at " + address + ": " + bmi_error_name(result));
}

}  // namespace sluice::cli

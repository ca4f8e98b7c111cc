// What can be seen of this host without libibverbs.
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "cli/doctor/checks.hpp"
#include "cli/environment.hpp"
#include "cli/fabric.hpp"
#include "cli/files.hpp"

namespace sluice::cli::doctor {
namespace {

// libibverbs heeds the same variable.
std::string sysfs_class(std::string_view name) {
  const char* const root = std::getenv("SYSFS_PATH");
  return text("{}/class/{}/", root == nullptr ? "/sys" : root, name);
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names = paths_matching(folder + '*');
  for (std::string& name : names) name.erase(0, folder.size());
  return names;
}

std::optional<std::string> device_file_of(const std::string& device) {
  const std::string folder = sysfs_class("infiniband_verbs");
  for (const std::string& node : names_in(folder)) {
    if (first_line_of(folder + node + "/ibdev") == device) return "/dev/infiniband/" + node;
  }
  return std::nullopt;
}

bool may_open(const std::string& file) { return access(file.c_str(), R_OK | W_OK) == 0; }

// Where sysfs does not say which file is the device's, only opening it will tell.
bool is_within_reach(const std::string& device) {
  const std::optional<std::string> file = device_file_of(device);
  return !file || may_open(*file);
}

void check_kernel_device(Report& report, const std::string& device, bool listed, Level gravity) {
  const std::optional<std::string> file = device_file_of(device);
  if (!file) {
    report.add(gravity, "kernel", text("{} is not offered to programs", device),
               "modprobe ib_uverbs");
    return;
  }
  if (may_open(*file)) {
    report.ok("permission", text("{} ({}) can be read and written", *file, device));
  } else {
    const int reason = errno;
    report.add(gravity, "permission", text("{} ({}): {}", *file, device, std::strerror(reason)),
               reason == ENOENT
                   ? "install rdma-core, whose udev rules create it; give a container "
                     "the device (--device /dev/infiniband)"
                   : "make it mode 0666, as rdma-core's udev rules do, or join its group");
  }
  if (!listed) {
    report.add(gravity, "provider",
               text("the kernel has {}, but libibverbs does not list it", device),
               "install ibverbs-providers, or the vendor's provider for this libibverbs; "
               "VERBS_LOG_LEVEL=4 ibv_devices shows what is tried");
  }
}

}  // namespace

void describe_system(Report& report) {
  utsname system{};
  uname(&system);
  report.ok("system", text("Sluice {} on {} {} ({}), as user {}", PACKAGE_VERSION, system.sysname,
                           system.release, system.machine, geteuid()));
  if (on_soft_adapter()) {
    const std::string settings = kSoftOptions.text();
    report.note("system", text("the soft adapter stands in for libibverbs{}",
                               settings.empty() ? "" : ", with SLUICE_SOFT=" + settings));
  }
}

std::optional<Options> check_options(Report& report) {
  const std::string environment = kMethodOptions.text();
  const auto parsed = parse_options("", environment);
  if (!parsed) {
    report.problem("options", parsed.error().message, "`sluice options` lists the keys");
    return std::nullopt;
  }
  if (!environment.empty()) report.ok("options", "SLUICE_OPTIONS=" + environment);
  return parsed->options;
}

std::optional<Options> check_keys(Report& report, const Options& options) {
  const auto keyed = with_keys(options);
  if (!keyed) {
    report.problem("key", keyed.error().message, "");
    return std::nullopt;
  }
  for (const Key& key : keyed->key_file.keys) {
    report.ok("key",
              text("{} holds {}", printable(keyed->key_file.path), to_string(key.fingerprint())));
  }
  return *keyed;
}

bool check_kernel_devices(Report& report, const std::vector<std::string>& listed) {
  // The soft adapter hides the kernel's devices, and that is no fault while it has its own.
  if (on_soft_adapter() && !listed.empty()) return true;
  const bool any_usable = std::ranges::any_of(listed, is_within_reach);
  const std::vector<std::string> known = names_in(sysfs_class("infiniband"));
  for (const std::string& device : known) {
    check_kernel_device(report, device, std::ranges::count(listed, device) > 0,
                        any_usable ? Level::warning : Level::problem);
  }
  if (!known.empty() || any_usable) return any_usable;
  report.problem("device", "this host has no RDMA device",
                 "load the adapter's driver (see lspci -k and dmesg). Without an adapter, get "
                 "Soft-RoCE with `modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0`, or "
                 "try Sluice on its soft adapter with --soft");
  return false;
}

void check_descriptor_limit(Report& report) {
  constexpr rlim_t kComfortable = 1024;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  const std::string fact = text("RLIMIT_NOFILE is {}", limit.rlim_cur);
  if (limit.rlim_cur >= kComfortable) {
    report.ok("descriptors", fact);
  } else {
    report.warning("descriptors", fact + "; peers beyond half of that are slower to be found dead",
                   "raise it (ulimit -n, or LimitNOFILE= in the service unit)");
  }
}

}  // namespace sluice::cli::doctor

#include <glob.h>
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
#include "cli/stat/period.hpp"
#include "cli/stat/processes.hpp"

namespace sluice::cli::doctor {
namespace {

// libibverbs heeds the same variable.
std::string sysfs_class(std::string_view name) {
  const char* const root = std::getenv("SYSFS_PATH");
  return text("{}/class/{}/", root == nullptr ? "/sys" : root, name);
}

std::vector<std::string> names_in(const std::string& folder) {
  glob_t found{};
  std::vector<std::string> names;
  if (glob((folder + '*').c_str(), 0, nullptr, &found) == 0) {
    for (const char* path : std::span{found.gl_pathv, found.gl_pathc}) {
      names.emplace_back(path + folder.size());
    }
  }
  globfree(&found);
  return names;
}

std::optional<std::string> device_file_of(const std::string& device) {
  const std::string folder = sysfs_class("infiniband_verbs");
  for (const std::string& node : names_in(folder)) {
    if (stat::first_line_of(folder + node + "/ibdev") == device) return "/dev/infiniband/" + node;
  }
  return std::nullopt;
}

void check_kernel_device(Report& report, const std::string& device, bool listed, Level gravity) {
  const std::optional<std::string> file = device_file_of(device);
  if (!file) {
    report.add(gravity, "kernel", text("{} is not offered to programs", device),
               "modprobe ib_uverbs");
    return;
  }
  if (access(file->c_str(), R_OK | W_OK) == 0) {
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

void check_kernel_devices(Report& report, const std::vector<std::string>& listed) {
  // The soft adapter hides the kernel's devices, and that is no fault while it has its own.
  if (on_soft_adapter() && !listed.empty()) return;
  const std::vector<std::string> known = names_in(sysfs_class("infiniband"));
  for (const std::string& device : known) {
    check_kernel_device(report, device, std::ranges::count(listed, device) > 0,
                        listed.empty() ? Level::problem : Level::warning);
  }
  if (!known.empty() || !listed.empty()) return;
  report.problem("device", "this host has no RDMA device",
                 "load the adapter's driver (see lspci -k and dmesg). Without an adapter, get "
                 "Soft-RoCE with `modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0`, or "
                 "try Sluice on its soft adapter with --soft");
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

void check_process(Report& report, pid_t pid) {
  const auto samples = stat::sample_process(pid);
  if (!samples) {
    const std::string& message = samples.error().message;
    const std::size_t remedy = std::min(message.find("; "), message.size());
    report.problem("process", text("process {}: {}", pid, message.substr(0, remedy)),
                   message.substr(std::min(remedy + 2, message.size())));
    return;
  }
  for (const stat::Sample& sample : *samples) {
    report.ok("process", text("{} ({}) runs Sluice {} for {}://, with {} peers and {} of {} pinned",
                              sample.program, pid, sample.release, sample.scheme,
                              sample.value("peers"), size_text(sample.value("pinned_bytes")),
                              size_text(sample.value("pinned_limit_bytes"))));
    for (const char* counter : {"link_failures", "adapter_failures", "refused_peers"}) {
      if (sample.value(counter) == 0) continue;
      report.warning("process", text("{} is {}", counter, sample.value(counter)),
                     "its log gives the causes");
    }
    for (const auto& [budget, evidence, advice] : stat::Period{{}, sample}.obstacles()) {
      report.warning("process", text("{}: {}", budget, evidence), advice);
    }
  }
}

}  // namespace sluice::cli::doctor

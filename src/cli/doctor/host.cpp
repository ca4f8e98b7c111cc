// This host's devices and ports, and the one that Sluice would choose.
#include <dlfcn.h>
#include <ifaddrs.h>
#include <net/if_arp.h>
#include <sys/resource.h>

#include <algorithm>
#include <functional>
#include <map>

#include "cli/doctor/checks.hpp"
#include "cli/fabric.hpp"
#include "cli/files.hpp"
#include "connect/socket_address.hpp"
#include "memory/lock_limit.hpp"
#include "verbs/port_table.hpp"

namespace sluice::cli::doctor {
namespace {

bool is_ethernet(const verbs::Port& port) { return port.layer == wire::LinkLayer::ethernet; }

std::string provider_of(const verbs::Device& device) {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(device.context()->ops.post_send), &library) == 0) {
    return "unknown";
  }
  const std::string path = library.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

void describe_device(Report& report, const verbs::Device& device) {
  const ibv_device_attr& most = device.limits();
  const char* const firmware = &most.fw_ver[0];
  report.ok("device", text("{}: vendor {:#x}, part {}, firmware {}, provider {}", device.name(),
                           most.vendor_id, most.vendor_part_id,
                           *firmware == '\0' ? "unknown" : firmware, provider_of(device)));
  report.ok("device",
            text("{}: {} queue pairs of {} requests of {} pieces; {} completions a queue; "
                 "{}shared receive queues; {}memory windows",
                 device.name(), most.max_qp, most.max_qp_wr, most.max_sge, most.max_cqe,
                 most.max_srq > 0 ? "" : "no ", device.has_windows() ? "" : "no "));
}

std::string remedy_for_idle(const verbs::Port& port) {
  if (port.state == IBV_PORT_INIT && !is_ethernet(port)) {
    return "the link is up but has no subnet manager: start opensm, or the switch's";
  }
  return is_ethernet(port) ? "check the cable, and bring its interface up (ip link set ... up)"
                           : "check the cable and the switch's port (ibstat, ibportstate)";
}

void describe_port(Report& report, const verbs::Port& port) {
  constexpr std::uint16_t kLeastStockMtu = 1024;
  if (!port.active()) {
    report.warning("port", text("{} is not active ({})", port.name, ibv_port_state_str(port.state)),
                   remedy_for_idle(port));
    return;
  }
  const std::string fabric = is_ethernet(port) ? text("{} on {}", port.iwarp ? "iWARP" : "RoCE",
                                                      list_text(port.interface_names()))
                                               : text("InfiniBand, LID {}", port.lid);
  report.ok("port", text("{} is active: {}, MTU {}, messages up to {}", port.name, fabric,
                         port.mtu_bytes, size_text(port.largest_message_bytes)));
  for (const verbs::GidEntry& gid : port.gids) {
    report.ok("gid", text("{} GID {}", port.name, gid.to_string()));
  }
  if (port.mtu_bytes < kLeastStockMtu) {
    report.warning("port", text("{} has an MTU below the 1024 that stock peers use", port.name),
                   "raise the MTU of its interface, or of the partition");
  }
}

// One of each device that can be opened.
using Devices = std::map<std::string, std::shared_ptr<verbs::Device>>;

Result<verbs::PortTable> describe_devices(Report& report, const Options& options, Log& log,
                                          Devices& devices) {
  auto table = verbs::read_port_table(options, [&](const std::string& name) {
    return verbs::Device::open(name, log).map([&](auto device) { return devices[name] = device; });
  });
  if (!table) return table;
  for (const std::string& fault : table->faults) {
    report.warning("device", fault, "see its permissions, and dmesg");
  }
  for (const verbs::Port& port : table->ports) {
    if (port.number == 1) describe_device(report, *devices.at(port.device));
    describe_port(report, port);
  }
  return table;
}

std::string port_and_addresses(const verbs::Port& port) {
  std::vector<std::string> addresses;
  for (const verbs::Interface& interface : port.interfaces) {
    for (const IpRange& range : interface.addresses) {
      if (!range.base().is_link_local()) addresses.push_back(range.base().to_string());
    }
  }
  return text("{} ({})", port.name, addresses.empty() ? "no address" : list_text(addresses));
}

// Returns the port for an address that belongs to none, or null.
const verbs::Port* check_choice(Report& report, const Options& options,
                                const verbs::PortTable& table) {
  const auto usable = verbs::usable_ports(table, options);
  if (!usable) {
    const char* const for_no_port =
        !options.devices.empty() || options.ib_port
            ? "set device and ib_port to an active port, or leave them out"
            : "bring a port up";
    report.problem("choice", usable.error().message,
                   usable.error().code == Errc::network_down
                       ? for_no_port
                       : "set the option to one of those values, or leave it out");
    return nullptr;
  }
  for (const std::string& name : verbs::unknown_devices(table, options)) {
    report.warning("choice", text("device lists {}, and no port has that name", printable(name)),
                   "correct it, or leave it out");
  }
  const verbs::Port& first = *usable->front();
  report.ok("choice", text("ib:// uses {}{}; rdma:// follows the IP route", first.name,
                           usable->size() > 1 ? ", unless the address belongs to another" : ""));
  if (usable->size() > 1) {
    std::vector<std::string> ports;
    for (const verbs::Port* port : *usable) ports.push_back(port_and_addresses(*port));
    report.warning("choice",
                   text("ib:// has a choice of {}; toward stock peers, and over any other "
                        "address, it takes the first",
                        list_text(ports)),
                   "give the servers addresses on the storage fabric, or set device; `sluice "
                   "doctor ADDRESS` shows which port a server is reached from");
    if (options.rails > 1) check_subnets(report, *usable);
  }
  return &first;
}

bool check_lock_limit(Report& report, const Options& options, const verbs::Device& device) {
  constexpr std::size_t kComfortable = 64 * sluice::kMiB;
  constexpr std::string_view kRemedy =
      "set it to unlimited: memlock in /etc/security/limits.conf, or LimitMEMLOCK=infinity in the "
      "service unit";
  const auto usable = memory::usable_pin_limit(options, device);
  if (!usable) {
    const std::string& message = usable.error().message;
    report.problem("memory", message.substr(0, message.find(';')),
                   message.starts_with("pinned_limit") ? "raise it" : kRemedy);
    return false;
  }
  rlimit lock{};
  getrlimit(RLIMIT_MEMLOCK, &lock);
  const std::string fact = text(
      "RLIMIT_MEMLOCK is {}, and Sluice will pin at most {}",
      lock.rlim_cur == RLIM_INFINITY ? "unlimited" : size_text(lock.rlim_cur), size_text(*usable));
  if (*usable < std::min(kComfortable, memory::wanted_pin_limit(options))) {
    report.warning("memory", fact + "; large transfers will wait for memory", kRemedy);
  } else if (*usable > lock.rlim_cur) {
    report.note("memory", fact + ": the limit does not bind this process, but may another user's");
  } else {
    report.ok("memory", fact);
  }
  return true;
}

// Of the first interface that `fits`.
std::optional<std::string> ipv4_address(const std::function<bool(std::string_view)>& fits) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned{first, freeifaddrs};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET &&
        fits(entry->ifa_name)) {
      return connect::SocketAddress{*entry->ifa_addr}.endpoint().address.to_string();
    }
  }
  return std::nullopt;
}

// An IP address of this host that the connection manager maps to an RDMA port.
std::optional<std::string> cm_address(const verbs::Port& port) {
  if (on_soft_adapter()) return "127.0.0.1";
  const std::vector<std::string> own = port.interface_names();
  return ipv4_address([&](std::string_view name) {
    if (is_ethernet(port)) return std::ranges::count(own, name) > 0;
    return first_line_of(text("/sys/class/net/{}/type", name)) == std::to_string(ARPHRD_INFINIBAND);
  });
}

// One working scheme is enough, so the one that this fabric can do without is only warned of.
std::optional<Usable> check_schemes(Report& report, const Options& options,
                                    const verbs::Port& port) {
  std::optional<Usable> usable;
  const bool iwarp = port.iwarp;
  if (iwarp) {
    report.note("loopback", "ib:// cannot connect over iWARP: use rdma:// addresses");
  } else if (const Usable way{"ib", "127.0.0.1", port.name, iwarp};
             check_loopback(report, options, way, Level::problem)) {
    usable = way;
  }
  if (const auto address = cm_address(port); !address) {
    report.note("loopback", "rdma:// was not tried: the port has no IPv4 address");
  } else if (const Usable way{"rdma", *address, port.name, iwarp};
             check_loopback(report, options, way, iwarp ? Level::problem : Level::warning)) {
    usable = usable.value_or(way);
  }
  return usable;
}

}  // namespace

std::optional<Usable> check_host(Report& report, const Options& options) {
  const auto names = verbs::Device::names().value_or(std::vector<std::string>{});
  if (!check_kernel_devices(report, names)) return std::nullopt;

  const SteadyClock clock;
  Log log{clock, LogLevel::warning, [&](LogLevel, auto line) { report.note("log", line); }};
  Devices devices;
  const auto table = describe_devices(report, options, log, devices);
  check_descriptor_limit(report);
  if (!table) {
    report.problem("choice", table.error().message, "see dmesg");
    return std::nullopt;
  }
  const verbs::Port* const port = check_choice(report, options, *table);
  if (port == nullptr || !check_lock_limit(report, options, *devices.at(port->device))) {
    return std::nullopt;
  }
  return check_schemes(report, options, *port);
}

}  // namespace sluice::cli::doctor

#include "cli/fabric.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <vector>

#include "cli/environment.hpp"
#include "cli/failure.hpp"
#include "cli/files.hpp"
#include "cli/libraries.hpp"
#include "cli/program.hpp"

namespace sluice::cli {
namespace {

constexpr const char* kSoftLibrary = "libsluice-soft.so";
constexpr unsigned kMostSoftDevices = 8;

bool has_rdma_device() { return !paths_matching("/dev/infiniband/uverbs*").empty(); }

[[noreturn]] void execute_again() {
  std::vector<std::string> words;
  std::ifstream command_line{"/proc/self/cmdline"};
  for (std::string word; std::getline(command_line, word, '\0');) words.push_back(word);

  // By its real path, or ps would call the process "exe".
  std::array<char, PATH_MAX> program{};
  if (realpath("/proc/self/exe", program.data()) == nullptr) {
    throw_errno("cannot start again on the soft adapter, which needs /proc");
  }
  execute(program.data(), std::move(words));
}

bool is_free(std::uint16_t port) {
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) throw_errno("cannot open a socket");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  const bool bound = bind(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  return bound;
}

// Below the ports that Linux gives to outgoing connections, so that none of those takes it
// before the server listens, or while it restarts.
std::uint16_t free_port() {
  std::random_device entropy;
  std::uniform_int_distribution<std::uint16_t> ports{10'000, 32'767};
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (const std::uint16_t port = ports(entropy); is_free(port)) return port;
  }
  throw Failure("cannot find a free TCP port");
}

// Puts a server and its clients on a link layer that both of their adapters have.
void share_link_layer(const std::string& server) {
  const std::string clients = kSoftOptions.get("profile").value_or("mlx5");
  const auto either_is = [&](std::string_view name) { return server == name || clients == name; };
  const bool roce = either_is("irdma") || either_is("bnxt_re") || either_is("rxe");
  if ((roce && either_is("tavor")) || (either_is("cxgb4") && server != clients)) {
    throw UsageError(fmt::format("{} and {} have no kind of fabric in common", clients, server));
  }
  if (roce) kSoftOptions.set("link_layer", "ethernet");
}

}  // namespace

void check_address(std::string_view text) {
  const std::size_t scheme_end = text.find("://");
  const std::string_view scheme = text.substr(0, std::min(scheme_end, text.find('-')));
  const std::size_t colon = text.rfind(':');
  if ((scheme == "ib" || scheme == "rdma") && scheme_end != std::string_view::npos &&
      colon > scheme_end + 3) {
    std::uint16_t port = 0;
    const auto [end, error] =
        std::from_chars(text.data() + colon + 1, text.data() + text.size(), port);
    if (port != 0 && (end == text.data() + text.size() || *end == '/')) return;
  }
  throw UsageError(fmt::format("'{}' is not like ib://host:3335 or rdma://host:3335", text));
}

bool on_soft_adapter() { return loaded_library(kSoftLibrary).has_value(); }

void choose_adapter(const FabricSettings& settings) {
  if (on_soft_adapter()) return;
  const bool asked = settings.soft || !settings.profile.empty() || !settings.server_profile.empty();
  if (!asked && has_rdma_device()) return;

  const std::string library = companion_library(kSoftLibrary);
  // The loader skips a preload that it cannot use, and we would go round for ever.
  if (is_preloaded(library)) throw Failure("cannot load " + library);
  if (!asked) {
    fmt::print(stderr, "sluice: this host has no RDMA device; running on the soft adapter\n");
  }
  // AddressSanitizer insists on coming first.
  if (const auto sanitizer = loaded_library("libasan.so")) preload(*sanitizer);
  preload(library);
  execute_again();
}

Fabric prepare_fabric(const FabricSettings& settings) {
  Fabric fabric{.address = settings.listen + settings.connect,
                .runs_server = settings.connect.empty(),
                .runs_clients = settings.listen.empty(),
                .soft = on_soft_adapter(),
                .server_profile = settings.server_profile};
  if (fabric.address.empty()) {
    const bool bare_ipv6 =
        !settings.host.starts_with('[') && settings.host.find(':') != std::string::npos;
    fabric.address =
        fmt::format("{}://{}:{}", settings.scheme,
                    bare_ipv6 ? '[' + settings.host + ']' : settings.host, free_port());
    if (settings.scheme == "rdma" && !fabric.soft && settings.host.starts_with("127.")) {
      fmt::print(stderr, "sluice: on RoCE, rdma_cm needs --host with the RDMA port's address\n");
    }
  }

  if (!settings.dialect.empty()) kMethodOptions.set("dialect", settings.dialect);
  if (!settings.profile.empty()) kSoftOptions.set("profile", settings.profile);
  if (!settings.server_profile.empty()) share_link_layer(settings.server_profile);
  if (settings.rails) {
    kMethodOptions.set("rails", std::to_string(*settings.rails));
    if (fabric.soft && !kSoftOptions.get("devices") && !kSoftOptions.get("ports")) {
      kSoftOptions.set("devices", std::to_string(std::min(*settings.rails, kMostSoftDevices)));
    }
  }
  if (const unsigned depth = settings.send_queue.value_or(0); depth > 0) {
    kMethodOptions.set("send_window", std::to_string(depth));
    kSoftOptions.set("send_queue", std::to_string(depth));
  }
  return fabric;
}

void take_server_profile(const FabricSettings& settings) {
  if (!settings.server_profile.empty()) kSoftOptions.set("profile", settings.server_profile);
}

std::string describe(const Fabric& fabric) {
  std::string text = fmt::format("{} on {}\n", fabric.address,
                                 fabric.soft ? "the soft adapter" : "an RDMA device");
  if (const std::string options = kMethodOptions.text(); !options.empty()) {
    text += fmt::format("  SLUICE_OPTIONS={}\n", options);
  }
  if (const std::string options = kSoftOptions.text(); fabric.soft && !options.empty()) {
    text += fmt::format("  SLUICE_SOFT={}\n", options);
  }
  if (!fabric.server_profile.empty()) {
    text += fmt::format("  and for the server, profile={}\n", fabric.server_profile);
  }
  return text;
}

}  // namespace sluice::cli

// Where a command's traffic goes: over which adapter, with which options, to which address.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::cli {

inline constexpr auto kProfileNames =
    std::to_array<std::string_view>({"tavor", "mlx4", "mlx5", "irdma", "bnxt_re", "cxgb4", "rxe"});

struct FabricSettings {
  // At most one of these is set. With neither, both roles run on this host.
  std::string listen;
  std::string connect;

  std::string scheme = "ib";
  std::string host = "127.0.0.1";

  std::string dialect;
  std::optional<unsigned> send_queue;  // 0 leaves it to the method
  std::optional<unsigned> rails;
  bool soft = false;
  std::string profile;
  std::string server_profile;  // If it is not `profile`.
};

struct Fabric {
  std::string address;
  bool runs_server = false;
  bool runs_clients = false;
  bool soft = false;
  std::string server_profile;
};

// Throws UsageError unless the text has the form ib://host:port or rdma://host:port.
void check_address(std::string_view text);

// Whether libsluice-soft.so stands in for libibverbs in this process.
bool on_soft_adapter();

// If the soft adapter was asked for, or there is no RDMA device, says so and executes this program
// again with the soft adapter preloaded. Returns only if there is no need.
void choose_adapter(const FabricSettings& settings);

// Puts the settings into SLUICE_OPTIONS and SLUICE_SOFT, and settles the address.
Fabric prepare_fabric(const FabricSettings& settings);

// Called in the process of a server that this command has started.
void take_server_profile(const FabricSettings& settings);

// "ib://127.0.0.1:20417 on the soft adapter", and a line for each variable that is in force.
std::string describe(const Fabric& fabric);

}  // namespace sluice::cli

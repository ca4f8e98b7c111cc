#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/ip_address.hpp"
#include "host/abi.hpp"
#include "protocol/operation.hpp"

namespace sluice::method {

// What stands behind a bmi_method_addr. It outlives the engine: the core drops addresses only
// after finalize.
class Address : Immovable {
 public:
  // One with no destination is an accepted peer's.
  Address(int method_id, std::optional<HostPort> destination, std::vector<HostPort> aliases = {});

  static Address& from(bmi_method_addr& shared) {
    return *static_cast<Data*>(shared.method_data)->self;
  }
  static Address& from(protocol::HostAddress* carried) {
    return from(*reinterpret_cast<bmi_method_addr*>(carried));
  }
  bmi_method_addr& shared() { return shared_; }
  protocol::HostAddress* carried() { return reinterpret_cast<protocol::HostAddress*>(&shared_); }

  [[nodiscard]] const std::optional<HostPort>& destination() const { return destination_; }
  // The further entries of its list that have the same scheme.
  [[nodiscard]] const std::vector<HostPort>& aliases() const { return aliases_; }

  // Callers print the result with no lock held, so no name is ever freed before the address.
  const char* keep_name(std::string name) { return names_.insert(std::move(name)).first->c_str(); }

  protocol::Peer* peer = nullptr;  // Guarded by the engine's lock.
  BMI_addr_t handle = 0;           // Of an accepted peer.
  std::atomic<bool> departed = false;

 private:
  // Under a tcp:// export rule the core hands any address to bmi_tcp, which takes the int at
  // offset 44 of method_data for a socket.
  struct Data {
    Address* self;
    std::array<std::byte, 36> unused{};
    int no_socket = -1;
  };
  static_assert(offsetof(Data, no_socket) == 44);

  bmi_method_addr shared_;
  Data data_{this};
  std::optional<HostPort> destination_;
  std::vector<HostPort> aliases_;
  std::set<std::string> names_;
};

inline Address::Address(int method_id, std::optional<HostPort> destination,
                        std::vector<HostPort> aliases)
    : shared_{method_id, &data_, nullptr},
      destination_{std::move(destination)},
      aliases_{std::move(aliases)} {}

// BMI's core takes an operation's id for the address of a method_op.
static_assert(offsetof(protocol::Operation, id) == offsetof(method_op_head, op_id));
static_assert(offsetof(protocol::Operation, address) == offsetof(method_op_head, addr));
static_assert(protocol::kContexts == BMI_MAX_CONTEXTS);

}  // namespace sluice::method

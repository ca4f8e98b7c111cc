#include <utility>

#include "base/bmi_address.hpp"
#include "host/callbacks.hpp"
#include "method/method.hpp"

namespace sluice::method {

// Also before initialize, for the listen address. It does no I/O: the first post connects.
bmi_method_addr* Method::look_up(const char* written) {
  if (written == nullptr || !find_scheme_entry(written, scheme_.name)) return nullptr;
  auto entries = parse_bmi_addresses(written, scheme_.name);
  auto& destination = entries.front();
  if (!destination) {
    host::write_to_log(LogLevel::error, destination.error().message);
    return nullptr;
  }
  std::vector<HostPort> aliases;
  for (Result<HostPort>& entry : std::span{entries}.subspan(1)) {
    if (entry) {
      aliases.push_back(std::move(*entry));
    } else {
      host::write_to_log(LogLevel::warning, entry.error().message + "; that entry is left out");
    }
  }
  return &std::make_unique<Address>(method_id_, std::move(*destination), std::move(aliases))
              .release()
              ->shared();
}

protocol::Peer* Method::peer_of(Address& address) {
  if (const auto& destination = address.destination(); address.peer == nullptr && destination) {
    address.peer =
        &instance_->engine().peers().look_up(*destination, address.carried(), address.aliases());
  }
  return address.peer;
}

// Before the first report of a message from an accepted peer.
bool Method::introduce(protocol::Peer& peer) const {
  auto address = std::make_unique<Address>(method_id_, std::nullopt);
  address->handle = host::register_address(address->shared());
  if (address->handle == 0) return false;
  address->peer = &peer;
  peer.set_address(address.release()->carried());
  return true;
}

// A server asks after nearly every request, under a lock of the core's.
bool Method::may_drop(Address& address) {
  if (!address.departed || instance_ == nullptr) return false;
  const std::scoped_lock lock{instance_->shared()};
  return address.peer == nullptr || protocol::PeerTable::has_departed(*address.peer);
}

void Method::drop(bmi_method_addr& address) {
  const std::unique_ptr<Address> dropped{&Address::from(address)};
  if (instance_ == nullptr) return;
  const std::scoped_lock lock{instance_->shared()};
  if (dropped->peer != nullptr) instance_->engine().peers().release(*dropped->peer);
}

const char* Method::name_of(bmi_method_addr* address) {
  constexpr const char* kUnconnected = "(unconnected)";
  if (address == nullptr || instance_ == nullptr) return kUnconnected;
  Address& known = Address::from(*address);
  const std::scoped_lock lock{instance_->shared()};
  if (known.peer == nullptr) return kUnconnected;
  const std::optional<IpEndpoint>& remote = known.peer->remote();
  return remote ? known.keep_name(remote->to_string()) : kUnconnected;
}

// As bmi_tcp has it: "ib://10.1.*" if `prefix_bits` is -1, else "ib://10.1.0.0" with that prefix.
int Method::is_in_range(bmi_method_addr* address, const char* pattern, int prefix_bits) {
  if (address == nullptr || pattern == nullptr || instance_ == nullptr) {
    return refuse("query_addr_range: an argument is NULL");
  }
  if (address->method_type != method_id_) return 0;  // The pattern chose this method.

  std::string written{find_scheme_entry(pattern, scheme_.name).value_or("")};
  std::erase_if(written, [](char c) { return c == '[' || c == ']'; });
  if (prefix_bits != -1) written += text("/{}", prefix_bits);
  const auto range = IpRange::parse(written);
  if (!range) return refuse("query_addr_range: write a range as ib://10.1.* or ib://10.1.0.0@16");

  const std::scoped_lock lock{instance_->shared()};
  const protocol::Peer* const peer = Address::from(*address).peer;
  if (peer == nullptr) return 0;
  const std::optional<IpEndpoint>& remote = peer->remote();
  return remote && range->contains(remote->address) ? 1 : 0;
}

}  // namespace sluice::method

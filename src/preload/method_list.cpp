#include "preload/method_list.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <utility>

#include "host/stock_table.hpp"
#include "preload/complain.hpp"
#include "preload/loaded_object.hpp"
#include "sluice.h"

namespace sluice::preload {
namespace {

using Entry = const bmi_method_ops*;

struct Core {
  LoadedObject object;
  const char* first_name;
  Entry first;
  Entry** list = nullptr;  // Its own pointer to the list, which has no symbol.
  Entry offered = nullptr;
};

struct StandIn {
  enum class Use : std::uint8_t { undecided, wanted, unwanted };

  const char* scheme;
  const char* stock_symbol;
  decltype(bmi_method_ops::method_addr_lookup) look_up;
  Use use = Use::undecided;
  bmi_method_ops table{};
};

constinit std::optional<Core> the_core;

// Null if the word points nowhere. The kernel reads it, and reports a fault instead of raising it.
Entry first_entry_at(void* word) {
  Entry entry = nullptr;
  const iovec into{static_cast<void*>(&entry), sizeof(Entry)};
  const iovec from{word, sizeof(Entry)};
  return process_vm_readv(getpid(), &into, 1, &from, 1, 0) < 0 ? nullptr : entry;
}

// Unless exactly one variable leads to its first table, nothing is touched.
Entry** find_list(const Core& core) {
  void** found = nullptr;
  for (void*& word : core.object.zeroed_words()) {
    if (word == nullptr || core.object.contains(word) || first_entry_at(word) != core.first)
      continue;
    if (std::exchange(found, &word) != nullptr) return nullptr;
  }
  return reinterpret_cast<Entry**>(found);
}

std::optional<Core> recognise(const void* address) {
  const auto object = LoadedObject::containing(address);
  // In the order of the list.
  for (const auto& [name, symbol] : {std::pair{"bmi_tcp", "bmi_tcp_ops"},
                                     {"bmi_ib", "bmi_ib_ops"},
                                     {"bmi_rdma", "bmi_rdma_ops"}}) {
    if (object && object->defines(symbol))
      return Core{*object, name, static_cast<Entry>(object->find(symbol))};
  }
  return std::nullopt;
}

Core* core_at(const void* address) {
  static constinit const void* last_tried = nullptr;
  if (!the_core && std::exchange(last_tried, address) != address) the_core = recognise(address);
  if (!the_core || !the_core->object.contains(address)) return nullptr;
  if (the_core->list == nullptr) the_core->list = find_list(*the_core);
  return &*the_core;
}

// Why no method can be added, or null.
const char* obstacle(const Core& core) {
  if (!host::has_same_layout(core.first, core.first_name)) return host::kOtherLayout;
  if (!core.object.holds_text(host::kDirectiveSince298)) {
    return "its OrangeFS is older than 2.9.8, or is libbmi alone";
  }
  if (core.list == nullptr)
    return "its list of methods was not found; is process_vm_readv forbidden?";
  return nullptr;
}

StandIn::Use decide(const Core& core, StandIn& stand_in) {
  if (core.object.defines(stand_in.stock_symbol)) return StandIn::Use::unwanted;
  stand_in.table = *sluice_method(stand_in.scheme);
  stand_in.table.method_addr_lookup = stand_in.look_up;
  const char* const reason = obstacle(core);
  if (reason == nullptr) return StandIn::Use::wanted;
  complain(program_invocation_name, " cannot be given ", stand_in.table.method_name, ": ", reason);
  return StandIn::Use::unwanted;
}

// When the core starts a method, its last use of the list is to look up an address.
template <StandIn& kItself>
bmi_method_addr* withdraw_and_look_up(const char* written) {
  if (the_core && the_core->offered == &kItself.table) withdraw_method();
  return sluice_method(kItself.scheme)->method_addr_lookup(written);
}

constinit StandIn ib{"ib", "bmi_ib_ops", withdraw_and_look_up<ib>};
constinit StandIn rdma{"rdma", "bmi_rdma_ops", withdraw_and_look_up<rdma>};

}  // namespace

void offer_method(const void* core_address, std::string_view scheme) {
  Core* const core = core_at(core_address);
  if (core == nullptr) return;
  withdraw_method();
  for (StandIn* const stand_in : {&ib, &rdma}) {
    if (scheme != stand_in->scheme) continue;
    if (stand_in->use == StandIn::Use::undecided) stand_in->use = decide(*core, *stand_in);
    if (stand_in->use == StandIn::Use::wanted) **core->list = core->offered = &stand_in->table;
  }
}

void withdraw_method() {
  if (the_core && std::exchange(the_core->offered, nullptr) != nullptr)
    **the_core->list = the_core->first;
}

}  // namespace sluice::preload

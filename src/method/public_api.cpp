// sluice.h, but for sluice_method(), which stands beside the tables.
#include <algorithm>
#include <cstring>

#include "base/uncancellable.hpp"
#include "method/loans.hpp"
#include "method/process.hpp"
#include "sluice.h"

namespace sluice::method {
namespace {

static_assert(static_cast<int>(CounterKind::total) == SLUICE_TOTAL &&
              static_cast<int>(CounterKind::level) == SLUICE_LEVEL &&
              static_cast<int>(CounterKind::peak) == SLUICE_PEAK);

Counters process_counters() {
  const Uncancellable uncancellable;
  Counters all;
  const std::scoped_lock running{lifecycle_mutex()};
  for_each_instance([&](Instance& instance) {
    const std::scoped_lock lock{instance.shared()};
    all.merge(instance.engine().counters());
  });
  return all;
}

}  // namespace
}  // namespace sluice::method

const char* sluice_version() { return PACKAGE_VERSION; }

size_t sluice_counters(sluice_counter* counters, size_t capacity) {
  const auto& table = sluice::counter_table();
  const sluice::Counters values = sluice::method::process_counters();
  for (size_t i = 0; counters != nullptr && i < std::min(capacity, table.size()); ++i) {
    const sluice::CounterInfo& row = table.at(i);
    counters[i] = {row.name, row.help, values[row.counter],
                   static_cast<sluice_counter_kind>(row.kind)};
  }
  return table.size();
}

int sluice_counter_value(const char* name, uint64_t* value) {
  if (name == nullptr || value == nullptr) return -1;
  for (const sluice::CounterInfo& row : sluice::counter_table()) {
    if (std::strcmp(row.name, name) != 0) continue;
    *value = sluice::method::process_counters()[row.counter];
    return 0;
  }
  return -1;
}

size_t sluice_options(sluice_option* options, size_t capacity) {
  const auto table = sluice::option_table();
  for (size_t i = 0; options != nullptr && i < std::min(capacity, table.size()); ++i) {
    options[i] = {table[i].key, table[i].default_value, table[i].help};
  }
  return table.size();
}

int sluice_lend_memory(void* start, size_t bytes) try {
  const sluice::Uncancellable uncancellable;
  const std::scoped_lock running{sluice::method::lifecycle_mutex()};
  return start != nullptr && sluice::method::add_loan({static_cast<std::byte*>(start), bytes}) ? 0
                                                                                               : -1;
} catch (const std::exception&) {
  return -1;
}

int sluice_reclaim_memory(void* start) {
  const sluice::Uncancellable uncancellable;
  const std::scoped_lock running{sluice::method::lifecycle_mutex()};
  return sluice::method::end_loan(static_cast<std::byte*>(start)) ? 0 : -1;
}

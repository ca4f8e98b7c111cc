#include "bmi/address_table.hpp"

#include <memory>
#include <new>
#include <span>

namespace sluice::bmi {
namespace {

bool method_agrees_to_drop(const AddressRecord& record) {
  method_drop_addr_query query{.addr = record.peer, .response = 0};
  return record.method->get_info(BMI_DROP_ADDR_QUERY, &query) == 0 && query.response == 1;
}

}  // namespace

BMI_addr_t AddressTable::add_looked_up(const bmi_method_ops& method, bmi_method_addr& peer,
                                       std::string_view name) {
  const std::scoped_lock lock{mutex_};
  reserve_record();
  auto& [stored_name, handle] = *names_.try_emplace(std::string{name}).first;
  handle = publish(method, peer, stored_name.c_str());
  return handle;
}

BMI_addr_t AddressTable::add_accepted(const bmi_method_ops& method, bmi_method_addr& peer) {
  const std::scoped_lock lock{mutex_};
  reserve_record();
  return publish(method, peer, nullptr);
}

BMI_addr_t AddressTable::find(std::string_view name) {
  const std::scoped_lock lock{mutex_};
  const auto found = names_.find(std::string{name});
  return found == names_.end() ? 0 : found->second;
}

void AddressTable::reserve_record() {
  if (!free_indices_.empty()) return;
  if (chunk_count_ == kChunks) throw std::bad_alloc{};
  const std::size_t end = (chunk_count_ + 1) * kChunkRecords;
  free_indices_.reserve(end);
  chunks_[chunk_count_].store(new AddressRecord[kChunkRecords], std::memory_order_release);
  ++chunk_count_;
  for (std::size_t i = 1; i <= kChunkRecords; ++i) free_indices_.push_back(end - i);
}

BMI_addr_t AddressTable::publish(const bmi_method_ops& method, bmi_method_addr& peer,
                                 const char* name) {
  last_serial_ += kSerialStep;
  const std::size_t index = free_indices_.back();
  free_indices_.pop_back();
  const BMI_addr_t handle =
      last_serial_ | (name == nullptr ? kAcceptedBit : 0) | static_cast<BMI_addr_t>(index);

  AddressRecord& record = chunks_[index / kChunkRecords][index % kChunkRecords];
  record.references.store(0, std::memory_order_relaxed);
  record.method = &method;
  record.peer = &peer;
  record.name = name;
  record.handle.store(handle, std::memory_order_release);
  peer.parent = &record;
  return handle;
}

void AddressTable::try_drop(BMI_addr_t handle) {
  AddressRecord* record = record_at(handle);
  if (record == nullptr || (handle & kAcceptedBit) == 0) return;

  const std::scoped_lock lock{drop_mutex_};
  if (record->handle != handle || record->references != 0) return;
  if (std::uint32_t none = 0; !record->calls.compare_exchange_strong(none, kDropping)) {
    drop_later(handle);
    return;
  }
  // A call that ended just now may have taken a reference.
  if (record->references == 0 && method_agrees_to_drop(*record)) drop(*record);
  record->calls -= kDropping;
}

void AddressTable::drop(AddressRecord& record) {
  const BMI_addr_t handle = record.handle.exchange(0);
  record.method->set_info(BMI_DROP_ADDR, record.peer);
  const std::scoped_lock lock{mutex_};
  free_indices_.push_back(index_of(handle));
}

void AddressTable::await_drop() { const std::scoped_lock lock{drop_mutex_}; }

bool AddressTable::drop_later(BMI_addr_t handle) try {
  const std::scoped_lock lock{mutex_};
  queued_.push_back(handle);
  any_queued_ = true;
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void AddressTable::drain_queue() {
  std::vector<BMI_addr_t> handles;
  {
    const std::scoped_lock lock{mutex_};
    handles.swap(queued_);
    any_queued_ = false;
  }
  for (const BMI_addr_t handle : handles) try_drop(handle);
}

void AddressTable::clear() {
  for (AddressRecord* chunk : chunks_) {
    if (chunk == nullptr) break;
    for (AddressRecord& record : std::span{chunk, kChunkRecords}) {
      if (record.handle != 0) drop(record);
    }
  }
  const std::scoped_lock lock{mutex_};
  names_.clear();
  queued_.clear();
}

void AddressTable::after_fork_in_child() {
  mutex_.unlock();
  std::construct_at(&drop_mutex_);  // its holder, if any, did not come along
}

}  // namespace sluice::bmi

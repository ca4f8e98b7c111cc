#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "host/abi.hpp"

namespace sluice::bmi {

// What a BMI_addr_t stands for. Records are reused but never freed, so the first three fields may
// be touched through any handle, however stale.
struct AddressRecord {
  std::atomic<BMI_addr_t> handle = 0;    // 0 while the record is free
  std::atomic<std::uint32_t> calls = 0;  // calls that use an accepted address at this moment
  std::atomic<int> references = 0;       // the application's count
  const bmi_method_ops* method = nullptr;
  bmi_method_addr* peer = nullptr;
  const char* name = nullptr;  // as looked up; null for an accepted address
};

// Turns handles into records without a lock. A handle is a serial number, a bit for "accepted" and
// the record's index. Looked-up addresses last until clear(); accepted ones can be dropped sooner.
//
// Locks are taken in the order drop_mutex_, a method's own, mutex_.
class AddressTable {
 public:
  // Keeps an address from being dropped during one call. False if the handle is unknown.
  class Use {
   public:
    Use(AddressTable& table, BMI_addr_t handle) {
      AddressRecord* record = table.record_at(handle);
      if (record == nullptr) return;
      if ((handle & kAcceptedBit) != 0) {
        calls_ = &record->calls;
        if (calls_->fetch_add(1, std::memory_order_acquire) >= kDropping) table.await_drop();
      }
      if (record->handle.load(std::memory_order_acquire) == handle) record_ = record;
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      if (calls_ != nullptr) calls_->fetch_sub(1, std::memory_order_release);
    }

    explicit operator bool() const { return record_ != nullptr; }
    AddressRecord* operator->() const { return record_; }

   private:
    AddressRecord* record_ = nullptr;
    std::atomic<std::uint32_t>* calls_ = nullptr;
  };

  [[nodiscard]] Use use(BMI_addr_t handle) { return {*this, handle}; }

  // These throw std::bad_alloc.
  BMI_addr_t add_looked_up(const bmi_method_ops& method, bmi_method_addr& peer,
                           std::string_view name);
  BMI_addr_t add_accepted(const bmi_method_ops& method, bmi_method_addr& peer);

  // The handle that `name` was looked up as, or 0.
  BMI_addr_t find(std::string_view name);

  // Drops an accepted address if nothing refers to it and its method agrees.
  void try_drop(BMI_addr_t handle);

  // Queues try_drop(), for callers that hold a method's lock. False if memory ran out.
  bool drop_later(BMI_addr_t handle);
  void drop_queued() {
    if (any_queued_.load(std::memory_order_relaxed)) drain_queue();
  }

  // Hands every address back to its method.
  void clear();

  void before_fork() { mutex_.lock(); }
  void after_fork_in_parent() { mutex_.unlock(); }
  void after_fork_in_child();

 private:
  static constexpr std::size_t kChunkRecords = 1024;
  static constexpr std::size_t kChunks = 4096;
  static constexpr BMI_addr_t kAcceptedBit = kChunkRecords * kChunks;
  static constexpr BMI_addr_t kSerialStep = 2 * kAcceptedBit;
  static constexpr std::uint32_t kDropping = 1U << 31;  // in AddressRecord::calls

  static std::size_t index_of(BMI_addr_t handle) {
    return static_cast<std::size_t>(handle & (kAcceptedBit - 1));
  }
  AddressRecord* record_at(BMI_addr_t handle) {
    const std::size_t index = index_of(handle);
    AddressRecord* chunk = chunks_[index / kChunkRecords].load(std::memory_order_acquire);
    return chunk == nullptr || handle == 0 ? nullptr : &chunk[index % kChunkRecords];
  }

  void reserve_record();
  BMI_addr_t publish(const bmi_method_ops& method, bmi_method_addr& peer, const char* name);
  void drop(AddressRecord& record);
  [[gnu::cold]] void await_drop();
  void drain_queue();

  std::array<std::atomic<AddressRecord*>, kChunks> chunks_{};
  std::atomic<bool> any_queued_ = false;
  std::mutex drop_mutex_;

  std::mutex mutex_;  // guards the rest
  std::size_t chunk_count_ = 0;
  BMI_addr_t last_serial_ = 0;
  std::vector<std::size_t> free_indices_;  // has room for every record
  std::vector<BMI_addr_t> queued_;
  std::unordered_map<std::string, BMI_addr_t> names_;
};

}  // namespace sluice::bmi

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include "base/assert.hpp"
#include "base/immovable.hpp"

namespace sluice::protocol {

template <typename T>
struct MatchHook {
  [[nodiscard]] bool is_linked() const { return next != nullptr; }

  std::uint64_t key;
  T* next_key;  // Only of the oldest item of a key: the next such item in the bucket.
  T* next = nullptr;
  T* previous;
};

// Who chooses the keys of the items in a table.
enum class KeysOf : std::uint8_t { peer, this_process };

// For tables whose keys a peer chooses: without it, the peer cannot make them collide.
std::uint64_t secret_hash_seed();

// First-in first-out queues by key, threaded through their items. A call takes constant time on
// average, however many items share one key, which Boost's unordered multiset does not promise.
// No call needs memory: a table that cannot grow only gets slower. Erase items before they die.
template <typename T, MatchHook<T> T::* Hook, KeysOf Chooser = KeysOf::peer>
class MatchTable : Immovable {
 public:
  explicit MatchTable(std::uint64_t seed = 0) : multiplier_{seed | 1U} {}

  [[nodiscard]] bool empty() const { return keys_ == 0; }
  [[nodiscard]] std::size_t keys() const { return keys_; }

  void push(T& item, std::uint64_t key) {
    MatchHook<T>& hook = item.*Hook;
    SLUICE_ASSERT(!hook.is_linked());
    hook.key = key;
    T*& oldest = slot_of(key);
    if (oldest != nullptr) [[unlikely]] {
      hook.next = oldest;
      hook.previous = std::exchange((oldest->*Hook).previous, &item);
      (hook.previous->*Hook).next = &item;
      return;
    }
    oldest = hook.next = hook.previous = &item;
    hook.next_key = nullptr;
    if (++keys_ > buckets_.size()) [[unlikely]]
      grow();
  }

  [[nodiscard]] T* oldest(std::uint64_t key) { return slot_of(key); }

  // Of the oldest item of a key: the one behind it, or null.
  [[nodiscard]] static T* second_to(T& oldest) {
    T* const next = (oldest.*Hook).next;
    return next == &oldest ? nullptr : next;
  }

  T* take(std::uint64_t key) {
    T*& oldest = slot_of(key);
    T* const item = oldest;
    if (item != nullptr) unlink(*item, oldest);
    return item;
  }

  void erase(T& item) {
    if ((item.*Hook).is_linked()) unlink(item, slot_of((item.*Hook).key));
  }

  // Takes out every item and hands it to `dispose`.
  void clear(auto&& dispose) {
    for (T*& bucket : buckets_) {
      while (T* const item = bucket) {
        unlink(*item, bucket);
        dispose(*item);
      }
    }
    first_buckets_ = {};
    buckets_ = first_buckets_;
    more_buckets_.reset();
    shift_ = kFirstShift;
  }

  // Gives back the buckets that a flood has left. A few stay, or each burst would allocate.
  void shrink_if_empty() {
    constexpr std::size_t kMostKept = 256;
    if (empty() && buckets_.size() > kMostKept) [[unlikely]]
      clear([](T&) {});
  }

  // The most keys that one call may have to pass.
  [[nodiscard]] std::size_t longest_search() const {
    std::size_t longest = 0;
    for (const T* item : buckets_) {
      std::size_t keys = 0;
      for (; item != nullptr; item = (item->*Hook).next_key) ++keys;
      longest = std::max(longest, keys);
    }
    return longest;
  }

 private:
  static constexpr std::size_t kFirstBuckets = 8;
  static constexpr unsigned kFirstShift = 64 - std::countr_zero(kFirstBuckets);

  T*& bucket_of(std::uint64_t key) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    if constexpr (Chooser == KeysOf::peer) {
      key *= multiplier_;
      key ^= key >> 32U;
    }
    return buckets_[key * kGoldenRatio >> shift_];
  }

  // The pointer to the key's oldest item, or the null at the end of its bucket.
  T*& slot_of(std::uint64_t key) {
    T** slot = &bucket_of(key);
    while (*slot != nullptr && ((*slot)->*Hook).key != key) slot = &((*slot)->*Hook).next_key;
    return *slot;
  }

  void unlink(T& item, T*& oldest) {
    MatchHook<T>& hook = item.*Hook;
    T* const next = std::exchange(hook.next, nullptr);
    if (next == &item) [[likely]] {
      oldest = hook.next_key;
      --keys_;
      return;
    }
    (next->*Hook).previous = hook.previous;
    (hook.previous->*Hook).next = next;
    if (oldest == &item) {
      (next->*Hook).next_key = hook.next_key;
      oldest = next;
    }
  }

  [[gnu::noinline]] void grow() noexcept {
    const std::size_t count = 2 * buckets_.size();
    std::unique_ptr<T*[]> storage{new (std::nothrow) T* [count] {}};
    if (!storage) return;
    const std::span<T*> old = std::exchange(buckets_, {storage.get(), count});
    more_buckets_.swap(storage);
    --shift_;
    for (T* item : old) {
      while (item != nullptr) {
        MatchHook<T>& hook = item->*Hook;
        item = std::exchange(hook.next_key, std::exchange(bucket_of(hook.key), item));
      }
    }
  }

  std::array<T*, kFirstBuckets> first_buckets_{};
  std::unique_ptr<T*[]> more_buckets_;
  std::span<T*> buckets_{first_buckets_};
  std::uint64_t multiplier_;
  unsigned shift_ = kFirstShift;
  std::size_t keys_ = 0;
};

}  // namespace sluice::protocol

// What a work request may use beyond a plain send or write. A capability bit is only a claim, so
// an adapter starts with what its provider is known to do, and loses a feature that lets it down.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>

namespace sluice::verbs {

enum class Feature : std::uint8_t {
  none,
  inline_data,
  empty_write,
  empty_read,
  invalidate,
  window
};
constexpr std::size_t kFeatureCount = static_cast<std::size_t>(Feature::window) + 1;

const char* name_of(Feature feature);

// The one that is to blame if this request goes wrong.
Feature feature_of(const ibv_send_wr& request);

class FeatureSet {
 public:
  constexpr FeatureSet() = default;
  constexpr FeatureSet(std::initializer_list<Feature> features) {
    for (const Feature feature : features) add(feature);
  }

  [[nodiscard]] constexpr bool has(Feature feature) const { return (bits_ & bit(feature)) != 0; }
  constexpr void add(Feature feature) { bits_ |= bit(feature); }
  constexpr void remove(Feature feature) { bits_ &= ~bit(feature); }

 private:
  static constexpr unsigned bit(Feature feature) { return 1U << static_cast<unsigned>(feature); }
  unsigned bits_ = 0;
};

enum class Standing : std::uint8_t { untrusted, used, dropped };

// What one device has shown so far.
struct FeatureRecord {
  std::atomic<Standing>& standing(Feature feature) {
    return standings[static_cast<std::size_t>(feature)];
  }

  std::array<std::atomic<Standing>, kFeatureCount> standings{};
  FeatureSet proven;  // Guarded by the engine's lock.
};

// By device name. They outlive the closing of an idle or failed device.
using FeatureRecords = std::map<std::string, std::shared_ptr<FeatureRecord>>;

}  // namespace sluice::verbs

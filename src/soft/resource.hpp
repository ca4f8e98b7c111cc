#pragma once

#include <cstdint>

namespace sluice::soft {

class Context;
class Host;
struct Profile;

// What every verbs object has: a context, and reasons why it cannot be destroyed yet.
class Resource {
 public:
  explicit Resource(Context& context);
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;

  [[nodiscard]] Context& owner() const { return owner_; }
  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] const Profile& profile() const { return profile_; }
  // Unique on the host, and never reused.
  [[nodiscard]] std::uint32_t serial() const { return serial_; }

  std::uint32_t users = 0;
  std::uint32_t unacknowledged_events = 0;

 protected:
  ~Resource();

 private:
  Context& owner_;
  Host& host_;
  const Profile& profile_;
  std::uint32_t serial_;
};

// Keeps another object, if there is one, from being destroyed.
class Use {
 public:
  explicit Use(Resource* used) : used_(used) {
    if (used_ != nullptr) ++used_->users;
  }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() {
    if (used_ != nullptr) --used_->users;
  }

 private:
  Resource* used_;
};

}  // namespace sluice::soft

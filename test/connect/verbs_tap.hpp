// Reaches the calling process's queue pairs behind the library's back, on any device, by standing
// in front of libibverbs and librdmacm.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace sluice::api_test {

std::size_t live_queue_pairs();
// Puts every queue pair in error. Between two links there is none.
void break_queue_pairs();
// Leaves their completion queues too small for any load. False if one is too full to shrink now.
bool shrink_completion_queues();
// For queue pairs that are connected from now on, in place of the library's: 4 us << exponent.
inline constexpr std::uint8_t kNoRetransmission = 0;
void set_ack_timeout(std::optional<std::uint8_t> exponent);

// Of a queue pair that is put in error before its handshake has connected it.
inline constexpr int kStillborn = -1;
// The next queue pairs are put in error when they have taken so many send WRs, one number for each.
void plan_lifetimes(const std::vector<int>& work_requests);
// The same for all later ones.
void limit_lifetimes(int work_requests);
// How many of either kind have been put in error.
std::size_t lifetimes_ended();

// The private data of the latest rdma_connect.
std::string latest_cm_request();
// How often rdma_connect and rdma_accept have been called.
std::size_t cm_requests();
std::size_t cm_answers();

enum class Milestone : std::uint8_t { listed, created, initialised, connected, stopped, destroyed };
// Once, within the call that next lists the devices, or takes a queue pair there.
void when_next(Milestone milestone, std::function<void()> action);

}  // namespace sluice::api_test

#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "bmi/address_table.hpp"
#include "bmi/running_methods.hpp"

namespace sluice::bmi {

struct State {
  RunningMethods methods;
  std::atomic<bool> auto_ref_count = false;

  RunningMethods::Turn unexpected_turn;
  std::array<RunningMethods::Turn, BMI_MAX_CONTEXTS> testcontext_turns;
  std::array<RunningMethods::Turn, BMI_MAX_CONTEXTS> testsome_turns;

  // Serialises initialising, lookups and contexts. No post or test call takes it.
  std::mutex setup_mutex;
  int initialize_count = 0;
  std::optional<std::string> options;

  AddressTable addresses;
};

// Never destroyed: a program may exit while its threads are inside BMI.
extern State& state;

}  // namespace sluice::bmi

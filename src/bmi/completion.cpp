// The calls that report and cancel operations.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "bmi.h"
#include "bmi/state.hpp"

using sluice::bmi::AddressRecord;
using sluice::bmi::state;

static_assert(sizeof(BMI_unexpected_info) == sizeof(bmi_method_unexpected_info) &&
                  alignof(BMI_unexpected_info) == alignof(bmi_method_unexpected_info),
              "a method fills in the caller's array, which is then converted in place");

namespace {

// Zeroes *outcount and checks what all test calls take.
template <class... Output>
bool begin_test(int incount, int* outcount, int max_idle_ms, const Output*... outputs) {
  if (outcount == nullptr) return false;
  *outcount = 0;
  return incount >= 0 && max_idle_ms >= 0 && (incount == 0 || (... && (outputs != nullptr)));
}

int count_or_error(int rc, const int* outcount) { return rc < 0 ? rc : *outcount; }

int public_result(int count_or_error) { return std::min(count_or_error, 1); }

void convert_in_place(BMI_unexpected_info& info) {
  bmi_method_unexpected_info raw{};
  std::memcpy(&raw, &info, sizeof raw);
  info = {raw.error_code, 0, raw.buffer, raw.size, raw.tag};

  auto* record = static_cast<AddressRecord*>(raw.addr->parent);
  if (record == nullptr) {
    info.error_code = -BMI_EPROTO;
    return;
  }
  if (state.auto_ref_count.load(std::memory_order_relaxed)) ++record->references;
  info.addr = record->handle.load(std::memory_order_relaxed);
}

// One BMI_testsome call whose ids may belong to several methods.
struct MixedTestsome {
  static constexpr std::size_t kBatch = 64;

  std::span<const bmi_op_id_t> ids;
  int* indices;
  bmi_error_code_t* error_codes;
  bmi_size_t* actual_sizes;
  void** user_ptrs;
  bmi_context_id context;

  // Tests the ids of one method, a batch at a time. Returns the number of results or an error.
  int operator()(const bmi_method_ops& method, int idle_ms) const {
    int total = 0;
    for (std::size_t next = 0; next < ids.size();) {
      std::array<bmi_op_id_t, kBatch> batch{};
      std::array<int, kBatch> positions{};
      std::size_t size = 0;
      for (; next < ids.size() && size < kBatch; ++next) {
        if (state.methods.owner_of(ids[next]) != &method) continue;
        batch[size] = ids[next];
        positions[size++] = static_cast<int>(next);
      }

      int found = 0;
      const int rc = method.testsome(static_cast<int>(size), batch.data(), &found, indices + total,
                                     error_codes + total, actual_sizes + total,
                                     user_ptrs == nullptr ? nullptr : user_ptrs + total,
                                     std::exchange(idle_ms, 0), context);
      if (rc < 0) return total > 0 ? total : rc;  // results already taken must not be lost
      for (; found > 0; --found, ++total) {
        indices[total] = positions[static_cast<std::size_t>(indices[total])];
      }
    }
    return total;
  }
};

// The method that owns all the ids, or null if no single one does.
const bmi_method_ops* sole_owner(std::span<const bmi_op_id_t> ids) {
  if (const auto methods = state.methods.all(); methods.size() == 1) return methods.front();
  const bmi_method_ops* sole = nullptr;
  for (const bmi_op_id_t id : ids) {
    const bmi_method_ops* owner = state.methods.owner_of(id);
    if (owner == nullptr) continue;
    if (sole != nullptr && owner != sole) return nullptr;
    sole = owner;
  }
  return sole;
}

}  // namespace

int BMI_test(bmi_op_id_t id, int* outcount, bmi_error_code_t* error_code, bmi_size_t* actual_size,
             void** user_ptr, int max_idle_ms, bmi_context_id context) {
  if (!begin_test(1, outcount, max_idle_ms, error_code, actual_size)) return -BMI_EINVAL;
  const bmi_method_ops* method = state.methods.owner_of(id);
  if (method == nullptr || !state.methods.is_open(context)) return -BMI_EINVAL;
  const int rc =
      method->test(id, outcount, error_code, actual_size, user_ptr, max_idle_ms, context);
  return public_result(count_or_error(rc, outcount));
}

int BMI_testsome(int incount, bmi_op_id_t* ids, int* outcount, int* indices,
                 bmi_error_code_t* error_codes, bmi_size_t* actual_sizes, void** user_ptrs,
                 int max_idle_ms, bmi_context_id context) {
  if (!begin_test(incount, outcount, max_idle_ms, ids, indices, error_codes, actual_sizes) ||
      !state.methods.is_open(context)) {
    return -BMI_EINVAL;
  }
  const std::span all_ids{ids, static_cast<std::size_t>(incount)};
  if (const bmi_method_ops* method = sole_owner(all_ids); method != nullptr) {
    const int rc = method->testsome(incount, ids, outcount, indices, error_codes, actual_sizes,
                                    user_ptrs, max_idle_ms, context);
    return public_result(count_or_error(rc, outcount));
  }
  const int result = state.methods.test_in_turn(
      state.testsome_turns[static_cast<std::size_t>(context)], max_idle_ms,
      MixedTestsome{all_ids, indices, error_codes, actual_sizes, user_ptrs, context});
  *outcount = std::max(result, 0);
  return public_result(result);
}

int BMI_testcontext(int incount, bmi_op_id_t* out_ids, int* outcount, bmi_error_code_t* error_codes,
                    bmi_size_t* actual_sizes, void** user_ptrs, int max_idle_ms,
                    bmi_context_id context) {
  if (!begin_test(incount, outcount, max_idle_ms, out_ids, error_codes, actual_sizes) ||
      !state.methods.is_open(context)) {
    return -BMI_EINVAL;
  }
  const auto test = [&](const bmi_method_ops& method, int idle_ms) {
    const int rc = method.testcontext(incount, out_ids, outcount, error_codes, actual_sizes,
                                      user_ptrs, idle_ms, context);
    return count_or_error(rc, outcount);
  };
  auto& turn = state.testcontext_turns[static_cast<std::size_t>(context)];
  return public_result(state.methods.test_in_turn(turn, max_idle_ms, test));
}

int BMI_testunexpected(int incount, int* outcount, BMI_unexpected_info* infos, int max_idle_ms) {
  if (!begin_test(incount, outcount, max_idle_ms, infos)) return -BMI_EINVAL;
  state.addresses.drop_queued();

  const auto test = [&](const bmi_method_ops& method, int idle_ms) {
    auto* raw_infos = reinterpret_cast<bmi_method_unexpected_info*>(infos);
    return count_or_error(method.testunexpected(incount, outcount, raw_infos, idle_ms), outcount);
  };
  const int result = state.methods.test_in_turn(state.unexpected_turn, max_idle_ms, test);
  for (int i = 0; i < result; ++i) convert_in_place(infos[i]);
  return public_result(result);
}

int BMI_cancel(bmi_op_id_t id, bmi_context_id context) {
  if (id == 0) return 0;
  const bmi_method_ops* method = state.methods.owner_of(id);
  if (method == nullptr || !state.methods.is_open(context)) return -BMI_EINVAL;
  return method->cancel(id, context);
}

// Linked into a copy of the sluice program, where it stands between the program and BMI and breaks
// one promise in the way that SABOTAGE names. It shows that each check can fail.

#include <bmi.h>
#include <dlfcn.h>
#include <sluice.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace {

// Lists are what clients receive data into. Let a few pass, so that there is a past to be stale.
constexpr int kListsSpared = 2;
constexpr int kRelapseInterval = 5;

using Pieces = std::vector<std::span<char>>;

struct Report {
  bmi_op_id_t id;
  bmi_error_code_t error;
  bmi_size_t size;
  void* user;
};

template <typename Function>
Function* real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

class Saboteur {
 public:
  void on_list_posted(bmi_op_id_t id, Pieces pieces) { lists_[id] = std::move(pieces); }

  void on_test(std::vector<Report>& reports) {
    if (later_) std::exchange(later_, nullptr)();
    for (std::size_t i = 0; i < reports.size(); ++i) {
      const auto list = lists_.extract(reports[i].id);
      if (list.empty()) continue;
      const int nth = lists_seen_++;
      if (nth == kListsSpared || (relapses_ && nth % kRelapseInterval == 0) || buckles_now())
        strike(list.mapped(), reports, i);
      earlier_piece_.assign(list.mapped()[1].begin(), list.mapped()[1].end());
    }
  }

 private:
  // Once for each resume, as a method would that hides a lost link badly.
  bool buckles_now() {
    std::uint64_t resumes = 0;
    sluice_counter_value("resumes", &resumes);
    return buckles_ && std::exchange(resumes_seen_, resumes) != resumes;
  }

  void strike(const Pieces& pieces, std::vector<Report>& reports, std::size_t i) {
    const std::span<char> piece = pieces[1];
    const std::map<std::string, std::function<void()>> deeds{
        {"none", [] {}},
        {"flip", [&] { piece.back() ^= 1; }},
        {"misplace", [&] { std::ranges::swap_ranges(piece, pieces[2]); }},
        {"stale", [&] { std::ranges::copy(earlier_piece_, piece.begin()); }},
        {"overrun", [&] { *(piece.data() + piece.size()) = 0; }},
        {"late", [&] { later_ = [piece] { piece.front() = 0; }; }},
        {"shorten", [&] { --reports[i].size; }},
        {"fail", [&] { reports[i].error = -BMI_EIO; }},
        {"relapse", [&] { reports[i].error = -BMI_EIO, relapses_ = true; }},
        {"buckle",
         [&] {
           if (std::exchange(buckles_, true)) reports[i].error = -BMI_EIO;
         }},
        {"refuse", [&] { reports[i].error = -BMI_ENOBUFS; }},
        {"errno", [&] { reports[i].error = -5; }},
        {"repeat", [&] { reports.push_back(reports[i]); }},
        {"lose", [&] { reports.erase(reports.begin() + static_cast<std::ptrdiff_t>(i)); }},
        {"block", [] { pause(); }},
        {"exit", [] { _exit(3); }},
        {"vanish", [] { _exit(0); }},
    };
    deeds.at(std::getenv("SABOTAGE"))();
  }

  std::map<bmi_op_id_t, Pieces> lists_;
  int lists_seen_ = 0;
  bool relapses_ = false;
  bool buckles_ = false;
  std::uint64_t resumes_seen_ = 0;
  std::vector<char> earlier_piece_;
  std::function<void()> later_;
};

thread_local Saboteur saboteur;

}  // namespace

int BMI_post_recv_list(bmi_op_id_t* id, BMI_addr_t src, void* const* buffers,
                       const bmi_size_t* sizes, int count, bmi_size_t total_expected_size,
                       bmi_size_t* total_actual_size, bmi_buffer_type buffer_type,
                       bmi_msg_tag_t tag, void* user_ptr, bmi_context_id context, bmi_hint hints) {
  const int result = real(BMI_post_recv_list, __func__)(id, src, buffers, sizes, count,
                                                        total_expected_size, total_actual_size,
                                                        buffer_type, tag, user_ptr, context, hints);
  Pieces pieces;
  for (int i = 0; i < count; ++i) {
    pieces.emplace_back(static_cast<char*>(buffers[i]), static_cast<std::size_t>(sizes[i]));
  }
  if (result == 0) saboteur.on_list_posted(*id, std::move(pieces));
  return result;
}

int BMI_testcontext(int incount, bmi_op_id_t* out_ids, int* outcount, bmi_error_code_t* error_codes,
                    bmi_size_t* actual_sizes, void** user_ptrs, int max_idle_ms,
                    bmi_context_id context) {
  // One place is kept for a report too many.
  const int result = real(BMI_testcontext, __func__)(incount - 1, out_ids, outcount, error_codes,
                                                     actual_sizes, user_ptrs, max_idle_ms, context);
  std::vector<Report> reports;
  for (int i = 0; i < *outcount; ++i) {
    reports.push_back({out_ids[i], error_codes[i], actual_sizes[i], user_ptrs[i]});
  }
  saboteur.on_test(reports);
  *outcount = 0;
  for (const Report& report : reports) {
    out_ids[*outcount] = report.id;
    error_codes[*outcount] = report.error;
    actual_sizes[*outcount] = report.size;
    user_ptrs[(*outcount)++] = report.user;
  }
  return result;
}

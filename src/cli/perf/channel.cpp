#include "cli/perf/channel.hpp"

#include <sched.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "cli/failure.hpp"

namespace sluice::cli::perf {
namespace {

// Between pieces, so that no method can merge them.
constexpr std::size_t kGapBytes = 64;

// Unwinding would free buffers that open operations still use.
[[noreturn]] void end_process(const std::string& reason) {
  std::fflush(stdout);
  std::fprintf(stderr, "sluice: %s\n", reason.c_str());
  std::_Exit(kExitFailure);
}

}  // namespace

Buffer::Buffer(const Session& session, bmi_buffer_type type, std::size_t size, std::size_t pieces)
    : memory(session, type, size + ((pieces - 1) * kGapBytes)),
      size(static_cast<bmi_size_t>(size)) {
  // Page faults are not to be timed. BMI_memalloc has filled its memory already.
  if (type == BMI_EXT_ALLOC) std::memset(memory.data(), 1, memory.size());
  for (std::size_t i = 0; i < pieces; ++i) {
    const std::size_t begin = size * i / pieces;
    addresses.push_back(memory.data() + begin + (i * kGapBytes));
    sizes.push_back(static_cast<bmi_size_t>((size * (i + 1) / pieces) - begin));
  }
}

void Channel::send_note(const Buffer& note) {
  post_send(BMI_post_send, note, kNoteTag);
  finish_sends();
}

void Channel::receive_note(Buffer& note) {
  post_receive(note, kNoteTag);
  while (std::erase(received_, &note) == 0) poll();
}

// The peer may be waiting for this very processor.
void Channel::pause() {
  const Clock::time_point now = Clock::now();
  if (idle_polls_ == kPollsPerPause) idle_since_ = now;
  if (now - idle_since_ > kPatience) end_process("the peer has fallen silent");
  sched_yield();
}

void Channel::fail(const char* what, int error) {
  end_process(std::string(what) + " failed with " + bmi_error_name(error));
}

void Channel::fail_on_size(bmi_size_t expected, bmi_size_t actual) {
  end_process("a message of " + std::to_string(expected) + " bytes arrived as " +
              std::to_string(actual));
}

}  // namespace sluice::cli::perf

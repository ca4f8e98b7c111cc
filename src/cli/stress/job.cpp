#include "cli/stress/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "cli/failure.hpp"
#include "cli/stress/random.hpp"
#include "cli/words.hpp"

namespace sluice::cli::stress {
namespace {

using Header = std::array<std::uint64_t, Job::kHeaderBytes / sizeof(std::uint64_t)>;

constexpr std::uint64_t kProtocolVersion = 1;
constexpr std::size_t kAcknowledgementBytes = 24;
constexpr std::size_t kLargestReply = 1024;

// The numbers from which a job's key yields the keys of its messages.
enum Stream : std::uint8_t { kChoices, kRequest, kClientVerdict, kServerVerdict, kFirstOfFlow };

std::uint64_t checksum(const Header& header) {
  return std::accumulate(header.begin(), header.end() - 1, kProtocolVersion, derive_key);
}

// Methods change protocol near powers of two and near the limit on unexpected messages.
std::uint64_t awkward_size(std::size_t request_limit, Random& random) {
  const std::uint64_t edge =
      random.one_in(2) ? request_limit : std::uint64_t{1} << random.below(19);
  return edge - 1 + random.below(3);
}

void draw_mixed_flow(Job& job, std::size_t request_limit, Random& random) {
  if (random.one_in(4)) {
    job.flow_bytes = awkward_size(request_limit, random);
  } else {
    job.flow_bytes = random.one_in(4) ? random.below(2 * kMiB) : random.any_scale(2 * kMiB);
  }
  // Some flows are many short messages, but none is endless.
  if (random.one_in(4)) job.message_bytes = awkward_size(request_limit, random);
  job.message_bytes = std::max(job.message_bytes, (job.flow_bytes / 32) + 1);

  const std::uint64_t most_pieces = random.one_in(16) ? 1000 : job.shape.pieces;
  job.shape = {.pieces = random.one_in(4) ? 1 : 1 + random.below(most_pieces), .ragged = true};
  job.window = random.one_in(2) ? 1 : kFlowWindow;
  job.receive_slack = random.one_in(2) ? 0 : random.any_scale(64 * kKiB);
}

}  // namespace

Message Job::request() const {
  return {Message::Part::request, Role::client, 0, request_bytes,
          Pattern{derive_key(key, kRequest)}};
}

std::uint64_t Job::flow_length() const {
  if (kind == Workload::request) return 0;
  // The go-ahead, and data: an empty message if there is none.
  return 2 + ((std::max<std::uint64_t>(flow_bytes, 1) - 1) / message_bytes);
}

Message Job::flow(std::uint64_t index) const {
  const Pattern pattern{derive_key(key, kFirstOfFlow + index)};
  if (index == 0) return {Message::Part::flow, Role::server, 0, kAcknowledgementBytes, pattern};
  return {Message::Part::flow, kind == Workload::read ? Role::server : Role::client, index,
          std::min(message_bytes, flow_bytes - ((index - 1) * message_bytes)), pattern};
}

Message Job::verdict(Role sender) const {
  const bool reply = sender == Role::server;
  return {Message::Part::verdict, sender, 0, reply ? reply_bytes : kAcknowledgementBytes,
          Pattern{derive_key(key, reply ? kServerVerdict : kClientVerdict)}};
}

void Job::write_header(std::span<std::byte> request) const {
  Header header{key,
                static_cast<std::uint64_t>(kind),
                request_bytes,
                reply_bytes,
                flow_bytes,
                message_bytes,
                faults ? 1U : 0U};
  header.back() = checksum(header);
  store_words(request.data(), header);
}

Job Job::from_request(std::span<const std::byte> request) {
  const auto refuse = [request](std::string_view flaw) {
    return Failure(fmt::format("wrong data: a request of {} bytes {}", request.size(), flaw));
  };
  if (request.size() < kHeaderBytes) throw refuse("is too short");
  const Header header = load_words<std::tuple_size_v<Header>>(request.data());
  const auto [key, kind, request_bytes, reply_bytes, flow_bytes, message_bytes, faults, sum] =
      header;
  if (sum != checksum(header) || kind >= kJobKinds || reply_bytes - 1 >= kLargestReply ||
      message_bytes - 1 >= kLargestMessage) {
    throw refuse("is damaged, or does not come from this release of sluice stress");
  }
  if (request_bytes != request.size()) throw refuse(fmt::format("was sent as {}", request_bytes));

  const Job job{.key = key,
                .kind = static_cast<Workload>(kind),
                .request_bytes = request_bytes,
                .reply_bytes = reply_bytes,
                .flow_bytes = flow_bytes,
                .message_bytes = message_bytes,
                .faults = faults != 0};
  if (const auto wrong =
          job.request().pattern.first_mismatch(request.subspan(kHeaderBytes), kHeaderBytes)) {
    throw refuse(fmt::format("differs at byte {}", kHeaderBytes + *wrong));
  }
  return job;
}

std::string Job::describe(const Message& message) const {
  std::string what = "request";
  if (message.part == Message::Part::verdict) {
    what = message.sender == Role::server ? "reply" : "verdict";
  } else if (message.part == Message::Part::flow) {
    what = message.index == 0 ? "go-ahead"
                              : fmt::format("message {} of {}", message.index, flow_length() - 1);
  }
  return fmt::format("{} ({} bytes) of {} job {:016x}", what, message.size, name_of(kind), key);
}

Job draw_job(const Settings& settings, Workload workload, std::uint64_t key,
             std::size_t request_limit) {
  Random random{derive_key(key, kChoices)};
  const bool mixed = workload == Workload::mixed;
  Job job{.key = key,
          .kind = mixed ? static_cast<Workload>(random.below(kJobKinds)) : workload,
          .reply_bytes = kAcknowledgementBytes,
          .faults = settings.jobs_may_fail()};

  if (job.kind == Workload::request) {
    const std::size_t room = request_limit - Job::kHeaderBytes;
    job.request_bytes += random.one_in(32) ? room : random.any_scale(room);
    job.reply_bytes = 1 + random.any_scale(kLargestReply - 1);
    return job;
  }
  job.flow_bytes = settings.flow_bytes;
  job.message_bytes = settings.message_bytes;
  job.shape.pieces = settings.pieces;
  if (mixed) draw_mixed_flow(job, request_limit, random);
  return job;
}

}  // namespace sluice::cli::stress

// The fabric between real processes. Each has a segment, a number that is the top of its QP
// numbers, and a thread that does the work which its callers leave undone.
#pragma once

#include <thread>

#include "soft/host.hpp"
#include "soft/segment.hpp"

namespace sluice::soft {

class Process final : public Fabric {
 public:
  // Made on first use, and again in a forked child. Never destroyed.
  static Process& instance();
  static Process* existing();

  Host& host() { return host_; }

  [[nodiscard]] Board& board() const override { return segment_->board(); }
  [[nodiscard]] Base base() const override { return segment_->base(); }
  Offset allocate(std::size_t bytes) override;
  void release(Offset offset, std::size_t bytes) override;

  void attach() override;
  void detach() override;
  [[nodiscard]] std::uint32_t first_qp_num() const override { return number_ << kQpIndexBits; }
  std::uint16_t locate(const Address& /*address*/) override { return 0; }
  std::shared_ptr<Peer> find(const Path& path) override;

  [[nodiscard]] Time now() const override;
  [[nodiscard]] Time arrival_time() const override { return Time::zero(); }
  bool carries(const Path& /*path*/, std::uint64_t /*message_bytes*/) override { return true; }
  void ring(bool urgent) override { segment_->ring(urgent); }
  [[nodiscard]] bool runs_by_itself() const override { return true; }

  bool pin(Range pages, bool writable) override;
  void note_unmapped(Range range) override;
  void evict_from_memory(Range range) override { segment_->evict_from_memory(range); }
  bool evict_from_qp(std::uint32_t qp_index) override { return segment_->evict_from_qp(qp_index); }

 private:
  Process();
  static void abandon_in_child();
  void claim_number();
  void serve();
  void dismiss_callers();

  Descriptor file_ = Segment::create_file();
  std::shared_ptr<Segment> segment_ = std::make_shared<Segment>(file_, getpid());
  Descriptor name_;
  std::uint32_t number_ = 0;
  std::map<std::uint32_t, std::weak_ptr<Segment>> peers_;
  Offset unused_ = Segment::first_free_offset();
  std::map<std::size_t, std::vector<Offset>> free_blocks_;
  Host host_{*this, 0};

  std::mutex lifecycle_;
  std::size_t contexts_ = 0;
  std::thread thread_;
  std::atomic<bool> serving_ = false;
  Process* ancestor_ = nullptr;  // What a fork left behind, kept from leak checkers.
};

}  // namespace sluice::soft

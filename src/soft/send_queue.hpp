// The requester: takes send WRs, sends them later, retries and completes them.
//
//   completed_ <= sent_ <= startable_ <= posted_       (running counts of WRs)
#pragma once

#include <memory>

#include "soft/cq.hpp"
#include "soft/memory.hpp"
#include "soft/stream.hpp"

namespace sluice::soft {

class Qp;

class SendQueue {
 public:
  // Rounds `cap` up to what is granted.
  SendQueue(Qp& qp, ibv_qp_cap& cap, bool signal_all);

  int post(ibv_send_wr* wr, ibv_send_wr** bad_wr);
  // Lets everything that is posted start.
  void release() { startable_ = posted_; }
  void start_at(std::uint32_t psn) { psn_ = psn; }

  // When there is next something to send, or to complete.
  [[nodiscard]] Time transmit_due() const;
  [[nodiscard]] Time completion_due() const;
  // Sends one packet of the next WR, and gives its size.
  std::uint64_t transmit(std::uint64_t max_bytes);
  void complete_next();

  // Nothing more is sent or completed until the queue is flushed or cleared.
  void stall() { stalled_ = true; }
  void flush();
  void clear();
  [[nodiscard]] bool is_empty() const { return completed_ == posted_; }
  [[nodiscard]] bool can_touch(Range range) const;

 private:
  struct Request {
    std::uint64_t wr_id;
    Message message;
    Bind bind;
    std::uint32_t sge_count;
    bool signalled;
    bool is_inline;
    ibv_wc_status status;
    Time::rep due;  // Of its first packet, and then of its acknowledgement.
  };

  [[nodiscard]] Request& request(std::uint64_t number) const {
    return requests_[number % capacity_];
  }
  [[nodiscard]] ibv_sge* storage(std::uint64_t number) const {
    return &storage_[number % capacity_ * stride_];
  }
  [[nodiscard]] std::span<const ibv_sge> sges(std::uint64_t number) const {
    return {storage(number), request(number).sge_count};
  }

  int refusal_of(const ibv_send_wr& wr);
  [[nodiscard]] bool lacks_read_resources(ibv_wr_opcode opcode) const;
  void enqueue(const ibv_send_wr& wr);

  [[nodiscard]] bool completes_early(const Request& work) const;
  [[nodiscard]] Time next_wr_due() const;
  [[nodiscard]] bool owns_memory(std::uint64_t number) const;
  ibv_wc_status run_locally(const Request& work);
  void react(const Reply& reply, std::uint64_t bytes);
  [[nodiscard]] std::uint32_t rate() const;
  void occupy_port(std::uint64_t bytes);
  void on_arrived();
  void on_silence();
  void on_not_ready(std::uint8_t timer);
  void end_transmission(ibv_wc_status status);
  void retire(ibv_wc_status status);

  Qp& qp_;
  ibv_qp_cap granted_;
  Pinned pinned_;
  Stream stream_;
  bool signal_all_;
  std::uint32_t capacity_;
  std::size_t stride_;
  std::unique_ptr<Request[]> requests_;
  std::unique_ptr<ibv_sge[]> storage_;  // For each WR its SGEs, or one SGE and the inline bytes.

  std::uint64_t posted_ = 0;
  std::uint64_t startable_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t completed_ = 0;
  std::uint32_t taken_ = 0;       // Slots.
  std::uint32_t unreported_ = 0;  // Completed, with no CQE to free their slots yet.
  std::uint64_t attempts_ = 0;

  std::uint64_t sent_bytes_ = 0;  // Of WR `sent_`.
  std::uint32_t psn_ = 0;
  std::uint32_t timeouts_ = 0;
  std::uint32_t rnr_naks_ = 0;
  Time transmit_after_{};
  Time port_free_at_{};  // Of its last packet.
  Time complete_after_{};
  bool out_of_retries_ = false;
  bool stalled_ = false;
};

}  // namespace sluice::soft

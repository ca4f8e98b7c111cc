#pragma once

#include <list>
#include <optional>
#include <vector>

#include "memory/source.hpp"
#include "protocol/early_copy.hpp"
#include "protocol/transfer.hpp"

namespace sluice::protocol {

// The sending end of a rendezvous. Nothing is pinned until it has been granted, so sends that wait
// for their receives cost only this record, and a few an early copy. What is granted is written in
// slices.
class Outbound final : public Transfer {
 public:
  Outbound(Peer& peer, Share& share, TransferTable& table, Operation& send, wire::TransferId id);
  ~Outbound() override;

  Status on_grant(const wire::Grant& grant, Rail& rail);
  void on_reject(wire::StopReason reason);
  Status on_receipt(std::optional<wire::StopReason> failed);

  bool post_control(session::Session& session) override;
  [[nodiscard]] bool is_tied_to_buffers() const override {
    return begun() && !may_await_its_receive();
  }
  [[nodiscard]] bool is_copying_early() const override {
    return early_copy_ && early_copy_->reads_original();
  }
  Job* plan() override;
  void finish() override;

 private:
  // What is left of one.
  struct OpenGrant {
    Rail* rail;
    Extent extent;
    std::vector<wire::RemoteRange> ranges{};  // Last first.
    std::optional<std::uint32_t> key_to_invalidate{};
  };

  // The source lives until the adapter has finished the slice's last request.
  class Slice final : public session::BulkWrite {
   public:
    Slice(Outbound& transfer, const Rail& rail, memory::Source source,
          std::vector<wire::RemoteRange> to, std::optional<Closing> closing, Share::Lease lease);
    void on_staged() override { transfer_.on_slice_staged(source_.bytes()); }
    void on_retired() override { transfer_.on_slice_written(*this); }
    [[nodiscard]] const Rail* rail() const { return rail_; }
    // After this it can be destroyed without the lock.
    void detach();

   private:
    Outbound& transfer_;
    const Rail* rail_;
    memory::Source source_;
    Share::Lease lease_;
  };

  // Lets go of the sources that were written, and makes the next stretch ready to be read.
  struct SourceJob final : Job {
    explicit SourceJob(memory::Heap& from) : heap{from} {}
    void run() noexcept override;

    memory::Heap& heap;
    std::size_t copy_limit = 0;
    std::list<Slice> spent;
    std::optional<memory::Source> unwanted;
    bool releases = false;
    std::optional<Stretch> stretch;
    std::optional<Result<memory::Source>> staged;
  };

  void try_to_cancel() override;
  void stop_waiting() override;
  void let_go_of(const Rail& rail) override;
  [[nodiscard]] bool depends_on(const Rail& rail) const override;
  void on_concluded() override;

  [[nodiscard]] bool begun() const { return granted_bytes_ > 0; }
  [[nodiscard]] bool may_await_its_receive() const;
  // From then on the receiver may have the whole message. Bytes that are sent again count again.
  [[nodiscard]] bool may_be_whole() const { return staged_bytes_ >= bytes_; }
  [[nodiscard]] Result<std::size_t> bytes_left_from(std::size_t offset) const;
  [[nodiscard]] std::optional<memory::BufferList> copied_message() const {
    return early_copy_ ? early_copy_->message() : std::nullopt;
  }
  void rewind();
  void plan_stretch(SourceJob& job);
  void take_up(Result<memory::Source>& staged);
  void submit(memory::Source source);
  void on_slice_staged(std::size_t bytes);
  void on_slice_written(const Slice& slice);
  void drop_if(auto&& unwanted);
  void abort(Errc code);

  TransferTable& table_;
  std::optional<EarlyCopy> early_copy_;  // Outlives the slices that read it.
  std::list<OpenGrant> grants_;
  std::list<Slice> slices_;
  std::size_t granted_bytes_ = 0;
  std::size_t staged_bytes_ = 0;
  std::list<Slice> spent_;
  std::optional<memory::Source> unwanted_;  // Staged by a job that events have overtaken.
  wire::StopReason abort_reason_{};
  std::optional<SourceJob> job_;
};

}  // namespace sluice::protocol

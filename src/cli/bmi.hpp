// Owners for what BMI hands out. Nothing here is particular to Sluice: this header and bmi.cpp
// also compile against the headers and library of a stock OrangeFS.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

extern "C" {  // OrangeFS's header lacks this.
#include <bmi.h>
}

namespace sluice::cli {

// "BMI_ECONNREFUSED" for a code of BMI's, else the number.
std::string bmi_error_name(int code);

// Whether `code` is a negated BMI_E*: the only kind of error that OrangeFS retries.
constexpr bool is_bmi_error(int code) { return code < 0 && (-code & ~0x6000007f) == 0x80; }

// Returns `result` unless it is negative; then throws Failure.
int check_bmi(int result, std::string_view call);

enum class Role : std::uint8_t { server, client };

// BMI itself, initialised to listen at an address or to connect to it.
class Session {
 public:
  Session(Role role, const std::string& address);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // The server. In a server it is the process itself: a handle that, unlike a client's, lasts.
  [[nodiscard]] BMI_addr_t server() const { return server_; }

 private:
  BMI_addr_t server_ = 0;
};

class Context {
 public:
  Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] bmi_context_id id() const { return id_; }

 private:
  bmi_context_id id_ = 0;
};

// Takes over the reference to its sender that comes with each unexpected message.
class AcceptedAddress {
 public:
  explicit AcceptedAddress(BMI_addr_t address) : address_(address) {}
  AcceptedAddress(const AcceptedAddress&) = delete;
  AcceptedAddress& operator=(const AcceptedAddress&) = delete;
  ~AcceptedAddress();

  [[nodiscard]] BMI_addr_t get() const { return address_; }

 private:
  BMI_addr_t address_;
};

// A block from BMI_memalloc (BMI_PRE_ALLOC) or from the heap (BMI_EXT_ALLOC).
class Memory {
 public:
  Memory(const Session& session, bmi_buffer_type type, std::size_t size);

  [[nodiscard]] std::byte* data() const { return block_.get(); }
  [[nodiscard]] std::size_t size() const { return block_.get_deleter().size; }
  [[nodiscard]] bmi_buffer_type type() const { return block_.get_deleter().type; }

 private:
  struct Release {
    void operator()(std::byte* block) const;

    BMI_addr_t address;
    bmi_buffer_type type;
    std::size_t size;
  };

  std::unique_ptr<std::byte, Release> block_;
};

}  // namespace sluice::cli

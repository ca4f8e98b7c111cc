#include "cli/bmi.hpp"

#include <algorithm>
#include <new>

#include "cli/failure.hpp"
#include "cli/listening.hpp"

namespace sluice::cli {
namespace {

// BMI_memalloc does not take a size of 0.
bmi_size_t allocation_size(std::size_t size) {
  return static_cast<bmi_size_t>(std::max<std::size_t>(size, 1));
}

}  // namespace

std::string bmi_error_name(int code) {
  return is_bmi_error(code) ? bmi_status_string(code) : "error " + std::to_string(code);
}

int check_bmi(int result, std::string_view call) {
  if (result < 0) throw Failure(std::string(call) + " failed with " + bmi_error_name(result));
  return result;
}

Session::Session(Role role, const std::string& address) {
  if (role == Role::server) {
    start_server(address);
  } else {
    check_bmi(BMI_initialize(nullptr, nullptr, 0, nullptr), "BMI_initialize");
  }
  if (const int result = BMI_addr_lookup(&server_, address.c_str(), nullptr); result < 0) {
    BMI_finalize();
    throw Failure("cannot use " + address + ": " + bmi_error_name(result));
  }
}

Session::~Session() { BMI_finalize(); }

Context::Context() { check_bmi(BMI_open_context(&id_), "BMI_open_context"); }

Context::~Context() { BMI_close_context(id_); }

AcceptedAddress::~AcceptedAddress() { BMI_set_info(address_, BMI_DEC_ADDR_REF, nullptr); }

Memory::Memory(const Session& session, bmi_buffer_type type, std::size_t size)
    : block_(nullptr, {.address = session.server(), .type = type, .size = size}) {
  void* const block = type == BMI_PRE_ALLOC
                          ? BMI_memalloc(session.server(), allocation_size(size), BMI_SEND)
                          : ::operator new(size, std::nothrow);
  if (block == nullptr) throw Failure("cannot allocate " + std::to_string(size) + " bytes");
  block_.reset(static_cast<std::byte*>(block));
}

void Memory::Release::operator()(std::byte* block) const {
  if (type == BMI_PRE_ALLOC) {
    BMI_memfree(address, block, allocation_size(size), BMI_SEND);
  } else {
    ::operator delete(block);
  }
}

}  // namespace sluice::cli

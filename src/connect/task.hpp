// Coroutines for the control thread, so that a handshake reads from top to bottom. Destroying a
// task cancels it, and its locals clean up.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/error.hpp"

namespace sluice::connect {

// Ends a handshake. It never leaves the control thread.
struct CallError : std::exception {
  explicit CallError(Error cause) : error{std::move(cause)} {}
  [[nodiscard]] const char* what() const noexcept override { return error.message.c_str(); }
  Error error;
};

// A redial has shown that the process which had the session is gone, or has given it up.
struct SessionGone : CallError {
  explicit SessionGone(std::string_view sign)
      : CallError{make_error(Errc::reset, "the peer is gone: {}", sign)} {}
};

[[noreturn]] inline void give_up(const Failure& failed) { throw CallError{failed.value()}; }

template <typename T>
T must(Result<T> result) {
  if (!result) throw CallError{std::move(result.error())};
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

template <typename T>
struct Returned {
  void return_value(T returned) { value.emplace(std::move(returned)); }
  T take() { return std::move(value).value(); }
  std::optional<T> value;
};

template <>
struct Returned<void> {
  static void return_void() {}
  static void take() {}
};

// Starts when it is awaited, or by start().
template <typename T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : Returned<T> {  // NOLINT(readability-identifier-naming)
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() { return Task{Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { thrown = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr thrown;
  };

  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  Task(Task&& other) noexcept : handle_{std::exchange(other.handle_, nullptr)} {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  void start() { handle_.resume(); }

  // Apart from the task, which GCC 11 would try to copy.
  struct Awaiter {
    [[nodiscard]] bool await_ready() const { return false; }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
      task.promise().caller = caller;
      return task;
    }
    T await_resume() {
      if (task.promise().thrown) std::rethrow_exception(task.promise().thrown);
      return task.promise().take();
    }

    std::coroutine_handle<promise_type> task;
  };
  Awaiter operator co_await() const { return {handle_}; }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_{handle} {}
  Handle handle_;
};

}  // namespace sluice::connect

// What the bridge's files share. src/bridge/ declares the same functions for Rust.
#pragma once

#include <c10/util/Exception.h>

#include <string>

// Null on success; else a message that lives until this thread's next failure.
using Failure = const char*;

// Runs `work`, so that no exception unwinds into Rust.
template <typename Work>
Failure guarded(Work&& work) noexcept {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const c10::Error& error) {
    message = error.what_without_backtrace();
  } catch (const std::exception& error) {
    message = error.what();
  } catch (...) {
    message = "an exception of an unknown type";
  }
  return message.c_str();
}

#pragma once

#include "llvm/ADT/ArrayRef.h"

namespace gputarget {

// A list as src/ffi.rs passes it.
template <typename T> struct Slice {
  const T *data;
  size_t length;

  Slice(llvm::ArrayRef<T> items) : data(items.data()), length(items.size()) {}
  operator llvm::ArrayRef<T>() const { return {data, length}; }
};

} // namespace gputarget

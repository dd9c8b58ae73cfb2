// Reading and writing by index, running sums, and sorting. A negative axis or index counts from the end. An index out
// of range touches no other memory, and makes reading the result throw `kIndexOutOfRange`.
//
// An update returns a new tensor. It takes over the memory of `x` if nothing else needs that, as in
// `x = slice_update(x, ...)`, and then costs only as much as what it writes.
#pragma once

#include <cstdint>

#include "sinter/operand.h"
#include "sinter/tensor.h"

namespace sinter {

/// For axis 1, `result[i][j][k] = x[i][indices[i][j][k]][k]`. The integer `indices` have the rank of `x`, and on the
/// other axes no greater extents.
SINTER_API Tensor gather(Tensor x, Axis axis, Tensor indices, Location location = Location::current());

/// `x`, but for axis 1 with `result[i][indices[i][j][k]][k] = source[i][j][k]`. `indices` are as in `gather`. `source`
/// is a number, or has the dtype of `x` and at least the extents of `indices`. Of equal indices, the last wins.
SINTER_API Tensor scatter(Tensor x, Axis axis, Tensor indices, Operand source, Location location = Location::current());
/// The same with `+=`. The terms of equal indices are all added, as by `cumsum`, so runs repeat bit for bit.
SINTER_API Tensor scatter_add(Tensor x, Axis axis, Tensor indices, Operand source,
                              Location location = Location::current());
/// `x`, with `alpha` times entry `j` of the axis of `source` added to entry `indices[j]`. `indices` has at most one
/// axis, and `source` has the dtype of `x` and its other extents. Equal indices are as in `scatter_add`.
SINTER_API Tensor index_add(Tensor x, Axis axis, Tensor indices, Tensor source, Number alpha = 1,
                            Location location = Location::current());
/// `x`, with `update` in place of the entries of `axis` from `start` on. `update` has the dtype and the rank of `x`,
/// and is broadcast along the other axes. `start` is an integer, or a tensor of one; a new value compiles nothing.
SINTER_API Tensor slice_update(Tensor x, Axis axis, Operand start, Tensor update,
                               Location location = Location::current());

/// The running sums along an axis. Those of integers and booleans are i64.
SINTER_API Tensor cumsum(Tensor x, Axis axis, Location location = Location::current());

/// The elements in order along an axis. NaN is greater than any number, and equal elements stay in their order.
SINTER_API Tensor sort(Tensor x, Axis axis = -1, Flag descending = false, Location location = Location::current());
/// The i64 indices at which `gather` gives what `sort` does.
SINTER_API Tensor argsort(Tensor x, Axis axis = -1, Flag descending = false, Location location = Location::current());

/// Some elements of a tensor, and their i64 indices along an axis.
struct TopK {
  Tensor values;
  Tensor indices;
};
/// The first `k` entries of `sort` and of `argsort`, in descending order if `largest`.
SINTER_API TopK top_k(Tensor x, std::int64_t k, Axis axis = -1, Flag largest = true,
                      Location location = Location::current());

}  // namespace sinter

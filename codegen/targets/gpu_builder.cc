#include "codegen/targets/gpu_builder.h"

#include <algorithm>

namespace sinter::codegen {
namespace {

constexpr int kWidestAccess = 16;

Val pack_words(const Val& bits, int item_bytes) {
  Vals words;
  for (int i = 0; i < bits.lanes(); ++i) {
    const Val element = lane(bits, i);
    const int shift = 8 * (i * item_bytes % 4);
    if (item_bytes == 8) {
      words.insert(words.end(), {convert(element, Type::kU32), convert(element >> 32, Type::kU32)});
    } else if (shift == 0) {
      words.push_back(element);
    } else {
      words.back() = words.back() | (element << shift);
    }
  }
  return join(words);
}

Val raw_bits(const Val& a) {
  return a.type() == Type::kBool ? convert(a, Type::kU32) : bitcast(a, unsigned_type(a.type()));
}

Val from_raw_bits(const Val& bits, Type type) { return type == Type::kBool ? bits != 0 : bitcast(bits, type); }

}  // namespace

Val GpuBuilder::unpack_words(const Val& words, int item_bytes, int lanes) {
  if (item_bytes == 4 || (item_bytes < 4 && lanes == 1)) return words;
  Vals elements;
  for (int i = 0; i < lanes; ++i) {
    const Val word = lane(words, i * item_bytes / 4);
    if (item_bytes == 8) {
      elements.push_back(convert(word, Type::kU64) | (convert(lane(words, (2 * i) + 1), Type::kU64) << 32));
    } else {
      elements.push_back((word >> (8 * (i * item_bytes % 4))) & ((1U << (8 * item_bytes)) - 1));
    }
  }
  return join(elements);
}

Val GpuBuilder::shared_words(const Val& value) { return pack_words(raw_bits(value), shared_size(value.type())); }

Val GpuBuilder::argument(std::uint32_t offset, Type type) {
  return read_argument(member_offset_.defined() ? member_offset_ + offset : constant(Type::kU32, offset), type);
}

void GpuBuilder::enter_member(const Val& offset, const Val& group) {
  member_offset_ = offset;
  member_group_ = group;
}

Val GpuBuilder::read_words(Space space, const Val& address, int bytes) {
  Vals words;
  for (int done = 0; done < bytes; done += kWidestAccess) {
    words.push_back(read(space, address + done, std::min(bytes, kWidestAccess)));
  }
  return join(words);
}

Val GpuBuilder::read_elements(Space space, const Val& address, int item_bytes, int lanes) {
  return unpack_words(read_words(space, address, item_bytes * lanes), item_bytes, lanes);
}

Val GpuBuilder::load_words(const Elements& elements, int lanes) {
  return read_words(Space::kGlobal, address(elements), elements.item_bytes * lanes);
}

void GpuBuilder::write_elements(Space space, const Val& address, const Val& bits, int item_bytes) {
  const int bytes = item_bytes * bits.lanes();
  const Val words = pack_words(bits, item_bytes);
  for (int done = 0; done < bytes; done += kWidestAccess) {
    const int size = std::min(bytes, kWidestAccess);
    write(space, address + done, slice(words, done / 4, (size + 3) / 4), size);
  }
}

Val GpuBuilder::address(const Elements& elements) {
  return elements.base + (convert(elements.index, Type::kU64) * elements.item_bytes);
}

Val GpuBuilder::load(const Elements& elements, int lanes, const Val& /*mask*/) {
  const Val addresses = address(elements);
  Vals pieces;
  for (int i = 0; i < addresses.lanes(); ++i) {
    pieces.push_back(read_elements(Space::kGlobal, lane(addresses, i), elements.item_bytes, lanes / addresses.lanes()));
  }
  return join(pieces);
}

// Reads the aligned chunks that hold the elements, and shifts them into place. Every chunk holds at least one of them,
// so it reaches no page that the buffer does not.
Val GpuBuilder::load_unaligned(const Elements& elements, int lanes) {
  const int bytes = elements.item_bytes * lanes;
  if (bytes < 4)
    return load({elements.base, elements.index + lane_numbers(elements.index.type(), lanes), 1}, lanes, {});
  const int chunk = std::min(bytes, kWidestAccess);
  const Val first = address(elements);
  Vals chunks;
  for (int done = 0; done < bytes; done += chunk)
    chunks.push_back(read(Space::kGlobal, (first & -chunk) + done, chunk));
  chunks.push_back(read(Space::kGlobal, (first + (bytes - 1)) & -chunk, chunk));

  Val words = join(chunks);
  const Val skipped = convert(first, Type::kU32);
  for (int step = chunk / 2; step >= std::max(4, elements.item_bytes); step /= 2) {
    const int kept = words.lanes() - (step / 4);
    words = select((skipped & step) != 0, slice(words, step / 4, kept), slice(words, 0, kept));
  }
  Val wanted = slice(words, 0, bytes / 4);
  if (elements.item_bytes < 4) {
    const Val shift = (skipped & 3) * 8;
    wanted = (wanted >> shift) | (slice(words, 1, bytes / 4) << 1 << (31 - shift));
  }
  return unpack_words(wanted, elements.item_bytes, lanes);
}

void GpuBuilder::store(const Elements& elements, const Val& bits, const Val& mask) {
  if (mask.defined()) {
    when(mask, [&] { store(elements, bits, {}); });
    return;
  }
  const Val addresses = address(elements);
  const int run = bits.lanes() / addresses.lanes();
  for (int i = 0; i < addresses.lanes(); ++i) {
    write_elements(Space::kGlobal, lane(addresses, i), slice(bits, i * run, run), elements.item_bytes);
  }
}

Val GpuBuilder::load_shared(const Val& offset, Type type, int lanes) {
  return from_raw_bits(read_elements(Space::kShared, offset, shared_size(type), lanes), type);
}

void GpuBuilder::store_shared(const Val& offset, const Val& value) {
  store_shared_bits(offset, raw_bits(value), shared_size(value.type()));
}

void GpuBuilder::store_shared_bits(const Val& offset, const Val& bits, int item_bytes) {
  write_elements(Space::kShared, offset, bits, item_bytes);
}

Val GpuBuilder::shuffle_xor(const Val& a, int mask) {
  const int item_bytes = shared_size(a.type());
  const Val words = shared_words(a);
  Vals shuffled;
  for (int i = 0; i < words.lanes(); ++i) shuffled.push_back(shuffle_word(lane(words, i), mask));
  return from_raw_bits(unpack_words(join(shuffled), item_bytes, a.lanes()), a.type());
}

}  // namespace sinter::codegen

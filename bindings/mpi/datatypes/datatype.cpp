#include "bindings/mpi/datatypes/datatype.hpp"

#include <memory>

namespace ringrun::detail::mpi {

Datatype::~Datatype() {
  Datatype* unused = nullptr;
  const auto drop = [&unused](Ref<Datatype>& type) {
    if (Datatype* last = type.release()) last->next_unused = std::exchange(unused, last);
  };
  const auto drop_ingredients = [&drop](Datatype& type) {
    for (Member& member : type.members) drop(member.type);
    for (Ref<Datatype>& ingredient : type.recipe.types) drop(ingredient);
  };
  drop_ingredients(*this);
  while (unused != nullptr) {
    const std::unique_ptr<Datatype> type(std::exchange(unused, unused->next_unused));
    drop_ingredients(*type);
  }
}

MPI_Datatype publish_type(Datatype& type) {
  if (type.is_predefined() && type.recipe.combiner == MPI_COMBINER_NAMED) return type.basic;
  type.retain();
  type.handles.fetch_add(1, std::memory_order_relaxed);
  return handle_of<MPI_Datatype>(type);
}

void fail_overflow() { fail(MPI_ERR_COUNT, "the size in bytes does not fit in 63 bits"); }

MPI_Count basic_elements_in(MPI_Count bytes, const Datatype& type) {
  if (type.size == 0) return bytes == 0 ? 0 : MPI_UNDEFINED;
  MPI_Count elements = 0;
  // Counts the whole elements and members, and goes down into the member in which the data ends.
  for (const Datatype* cut = type.signature_unit;;) {
    elements += bytes / cut->size * cut->basic_elements;
    bytes %= cut->size;
    if (bytes == 0) return elements;
    if (cut->members.empty()) return MPI_UNDEFINED;
    auto member = cut->members.begin();
    for (; bytes >= member->bytes; ++member) {
      elements += member->bytes / member->type->size * member->type->basic_elements;
      bytes -= member->bytes;
    }
    cut = member->type->signature_unit;
  }
}

}  // namespace ringrun::detail::mpi

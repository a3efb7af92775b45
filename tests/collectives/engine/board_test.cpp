#include "collectives/engine/board.hpp"

#include "tests/transport/messaging/pairs.hpp"

namespace ringrun::detail {

TEST_CASE("A writer on the board runs ahead by its banks and no further") {
  ShmPair pair(Protocol::automatic);
  const std::uint64_t offset =
      pair.transport(0).segment().reserve(Board::bytes_for(2)).offset_bytes;
  Board writer(pair.transport(0), offset, {0, 1}, 0);
  Board reader(pair.transport(1), offset, {0, 1}, 1);
  const std::size_t flag = writer.flag_offset(0, 0);
  CHECK(reader.find_post(0, flag) == nullptr);

  std::uint64_t rounds = 0;
  for (; writer.may_write(true); writer.finish_round(true)) writer.post(flag, ++rounds);
  CHECK(rounds == Board::kDataBanks);
  CHECK(writer.laggards() == std::vector{1});
  CHECK(writer.may_write(false));

  REQUIRE(reader.find_post(0, flag) != nullptr);
  CHECK(reader.find_post(0, flag)->signature == 1);
  reader.finish_round(true);
  CHECK(writer.may_write(true));
}

}  // namespace ringrun::detail

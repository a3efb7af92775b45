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

TEST_CASE("The overflow takes posts until it is full, and again once the reader has moved") {
  ShmPair pair(Protocol::automatic);
  const std::uint64_t offset =
      pair.transport(0).segment().reserve(Board::bytes_for(2)).offset_bytes;
  Board writer(pair.transport(0), offset, {0, 1}, 0);
  Board reader(pair.transport(1), offset, {0, 1}, 1);
  const std::size_t bytes = GENERATE(8, 8192);
  std::vector<std::byte> data(bytes);
  std::uint64_t posted = 0;
  std::uint64_t read = 0;
  std::uint64_t wrong = 0;
  CHECK(reader.find_in_overflow(0) == nullptr);
  for (int lap = 0; lap < 3; ++lap) {
    for (data.back() = std::byte(posted); writer.post_to_overflow(posted, data);
         data.back() = std::byte(++posted))
      writer.finish_round(false);
    CHECK(posted - read >= (bytes == 8 ? 100'000 : 1900));
    CHECK((posted - read) * bytes <= 16 << 20);
    for (const std::uint64_t end = (posted + read) / 2; read < end; ++read) {
      const Overflow::Post* post = reader.find_in_overflow(0);
      wrong +=
          post == nullptr || post->signature != read || post->data()[bytes - 1] != std::byte(read);
      reader.finish_round(false);
    }
  }
  CHECK(wrong == 0);
}

}  // namespace ringrun::detail

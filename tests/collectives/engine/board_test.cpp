#include "collectives/engine/board.hpp"

#include <deque>
#include <random>
#include <set>

#include "tests/transport/messaging/pairs.hpp"

namespace ringrun::detail {
namespace {

// One of two ranks, with its end of as many boards as a test asks for.
class BoardMember {
 public:
  BoardMember(ShmPair& pair, int side)
      : transport_(pair.transport(side)), banks_(transport_.segment(), side), side_(side) {}

  std::shared_ptr<Board> join(std::uint64_t key) {
    return std::make_shared<Board>(transport_, banks_, key, std::vector{0, 1}, side_);
  }

 private:
  ShmTransport& transport_;
  BankPool banks_;
  int side_;
};

struct BoardPair {
  ShmPair pair{Protocol::automatic};
  BoardMember first{pair, 0};
  BoardMember second{pair, 1};
};

// Member 0 writes `value` in a data bank. Returns the bank, or null if it must wait.
std::byte* write_round(Board& board, std::uint64_t value,
                       std::size_t bytes = BankPool::kBankBytes) {
  const std::uint64_t round = board.round();
  if (!board.open(round, board.readers({1}), bytes)) return nullptr;
  std::byte* bank = board.banks().address_of(board.own_bank(round));
  std::memcpy(bank, &value, sizeof value);
  board.post_bank(round, board.flag_offset(0, 0), value);
  board.finish_round();
  return bank;
}

std::uint64_t read_round(Board& board) {
  const Board::Flag* flag = board.find_post(board.round(), board.flag_offset(0, 0));
  REQUIRE(flag != nullptr);
  std::uint64_t value = 0;
  std::memcpy(&value, board.banks().address_of(flag->bank()), sizeof value);
  board.finish_round();
  return value;
}

}  // namespace

TEST_CASE_METHOD(BoardPair, "A writer on the board runs ahead by its banks and no further") {
  const auto writer = first.join(1);
  const auto reader = second.join(1);
  CHECK(reader->find_post(reader->round(), reader->flag_offset(0, 0)) == nullptr);

  std::uint64_t rounds = 0;
  while (write_round(*writer, rounds + 1) != nullptr) ++rounds;
  CHECK(rounds == Board::kDataBanks);
  CHECK(writer->laggards() == std::vector{1});
  CHECK(read_round(*reader) == 1);
  CHECK(write_round(*writer, 0) != nullptr);
  CHECK(write_round(*writer, 0) == nullptr);
  CHECK(writer->open(writer->round(), writer->readers({1}), 0));
}

TEST_CASE_METHOD(BoardPair, "Short posts run ahead as far as the flags, within the usual banks") {
  const auto writer = first.join(1);
  const auto reader = second.join(1);
  std::uint64_t rounds = 0;
  while (write_round(*writer, rounds + 1, Board::kMostShortPostBytes) != nullptr) ++rounds;
  CHECK(rounds == Board::kFlagBanks);
  CHECK(writer->banks().take_new().slab == 1);
  for (std::uint64_t value = 1; value <= rounds; ++value) CHECK(read_round(*reader) == value);
}

TEST_CASE_METHOD(BoardPair, "No post overwrites an unread one, however sizes and boards mix") {
  const std::array writers{first.join(1), first.join(2)};
  const std::array readers{second.join(1), second.join(2)};
  struct Post {
    const std::byte* data;
    std::size_t bytes;
    std::uint64_t value;
  };
  std::array<std::deque<Post>, 2> unread;
  std::mt19937 random(15);
  for (std::uint64_t value = 1; value <= 5000; ++value) {
    const std::size_t board = random() % 2;
    if (random() % 2 == 0) {
      const std::size_t bytes = (1 + random() % 10) * kSpacingBytes;
      std::byte* data = write_round(*writers[board], value, bytes);
      if (data == nullptr) continue;
      std::fill(data + sizeof value, data + bytes, std::byte(value));
      unread[board].push_back({data, bytes, value});
    } else if (!unread[board].empty()) {
      const Post post = unread[board].front();
      unread[board].pop_front();
      REQUIRE(std::count(post.data + sizeof value, post.data + post.bytes, std::byte(post.value)) ==
              std::ptrdiff_t(post.bytes - sizeof value));
      REQUIRE(read_round(*readers[board]) == post.value);
    }
  }
}

TEST_CASE_METHOD(BoardPair, "A mark on the roster is seen in its own call and in no later one") {
  const auto writer = first.join(1);
  const auto reader = second.join(1);
  const std::uint32_t place = writer->roster().offset_bytes(kMostBoardSlots - 1, 1);
  constexpr std::uint64_t kSignature = 0x1234'5678'9abc'def0;
  for (std::uint32_t call = 0; call < 20; ++call) {
    CHECK_FALSE(reader->roster().find(place, kSignature));
    writer->roster().sign(place, {1'000'000 * call, std::uint16_t(call)}, kSignature);
    writer->roster().turn_page();
    const Roster::Mark mark = reader->roster().find(place, kSignature).value_or(Roster::Mark{});
    CHECK((mark.has_signature && mark.bank.slab == call && mark.bank.index == 1'000'000 * call));
    for (const std::uint64_t other : {kSignature ^ 1, kSignature ^ 1UL << 63})
      CHECK(reader->roster().find(place, other).value_or(mark).has_signature == false);
    reader->roster().turn_page();
  }
}

TEST_CASE_METHOD(BoardPair, "A writer does not wait for a member that does not read it") {
  const auto writer = first.join(1);
  const auto bystander = second.join(1);
  for (int count = 0; count < 100; ++count, writer->finish_round())
    REQUIRE(writer->open(writer->round(), writer->readers({}), kSpacingBytes));
}

TEST_CASE_METHOD(BoardPair, "Boards that take turns share the usual number of data banks") {
  std::vector<std::shared_ptr<Board>> idle;
  std::set<std::byte*> banks;
  for (std::uint64_t key = 1; key <= 50; ++key) {
    const auto writer = idle.emplace_back(first.join(key));
    const auto reader = idle.emplace_back(second.join(key));
    for (std::uint64_t value = 0; value < 10; ++value) {
      banks.insert(write_round(*writer, value));
      REQUIRE(read_round(*reader) == value);
    }
  }
  CHECK(banks.size() == Board::kDataBanks);
}

TEST_CASE_METHOD(BoardPair, "Unread data outlasts its writer's board, and holds up no other") {
  // More than the segment has chains for boards that await a member.
  constexpr std::uint64_t kBoards = 1500;
  for (std::uint64_t key = 1; key <= kBoards; ++key)
    REQUIRE(write_round(*first.join(key), key) != nullptr);
  std::uint64_t wrong = 0;
  for (std::uint64_t key = kBoards; key > 0; --key) wrong += read_round(*second.join(key)) != key;
  CHECK(wrong == 0);
}

TEST_CASE_METHOD(BoardPair,
                 "The overflow takes posts until it is full, and again once the reader has moved") {
  const auto writer = first.join(1);
  const auto reader = second.join(1);
  const Board::Readers& readers = writer->readers({1});
  const std::size_t bytes = GENERATE(8, 8192);
  std::vector<std::byte> data(bytes);
  std::uint64_t posted = 0;
  std::uint64_t read = 0;
  std::uint64_t wrong = 0;
  CHECK(reader->find_in_overflow(reader->round(), 0) == nullptr);
  for (int lap = 0; lap < 3; ++lap) {
    for (data.back() = std::byte(posted); writer->post_to_overflow(posted, data, readers);
         data.back() = std::byte(++posted))
      writer->finish_round();
    CHECK(posted - read >= (bytes == 8 ? 100'000 : 1900));
    CHECK((posted - read) * bytes <= 16 << 20);
    for (const std::uint64_t end = (posted + read) / 2; read < end; ++read) {
      const Overflow::Post* post = reader->find_in_overflow(reader->round(), 0);
      wrong +=
          post == nullptr || post->signature != read || post->data()[bytes - 1] != std::byte(read);
      reader->finish_round();
    }
  }
  CHECK(wrong == 0);
}

}  // namespace ringrun::detail

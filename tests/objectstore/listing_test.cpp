#include "objectstore/storage/listing.hpp"

#include <random>
#include <set>

#include "tests/objectstore/test_root.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::store {
namespace {

// S3's rule, applied to a flat set of keys.
std::vector<std::string> expected_entries(const std::set<std::string>& keys,
                                          const ListRequest& request) {
  std::set<std::string> entries;
  for (std::string key : keys) {
    if (!key.starts_with(request.prefix)) continue;
    const std::size_t at = key.find(request.delimiter, request.prefix.size());
    if (!request.delimiter.empty() && at != key.npos) key.resize(at + request.delimiter.size());
    if (key > request.after) entries.insert(key);
  }
  return {entries.begin(), entries.end()};
}

}  // namespace

TEST_CASE("a tree of folders lists as a flat set of keys would") {
  // A slash sorts between these, so "a-" and "a0" come on either side of the folder "a".
  constexpr std::string_view kLetters = "a-0//";
  std::mt19937 random(7);
  const auto word = [&](std::size_t longest) {
    std::string text(random() % (longest + 1), ' ');
    for (char& letter : text) letter = kLetters[random() % kLetters.size()];
    return text;
  };
  const TestRoot root;
  const Storage storage(root.path, true);
  std::set<std::string> keys;
  while (keys.size() < 80) {
    const std::string key = word(7);
    try {
      storage.check_publishable({"data", key}, {});
    } catch (const std::runtime_error&) {
      continue;
    }
    root.add(key.ends_with('/') ? key + std::string(kFolderObjectName) : key);
    keys.insert(key);
  }
  std::filesystem::create_directories(root.path + "/data/a-0-a-0-/hollow");

  FolderCache cache;
  for (int trial = 0; trial < 500; ++trial) {
    ListRequest request{word(2), trial % 2 == 0 ? "/" : word(2), word(4), 1 + random() % 9};
    INFO(request.prefix << " | " << request.delimiter << " | " << request.after);
    const std::vector<std::string> expected = expected_entries(keys, request);
    std::vector<std::string> listed;
    for (bool more = true; more;) {
      const ListPage page = list_objects(storage, cache, "data", request);
      std::set<std::string> entries(page.prefixes.begin(), page.prefixes.end());
      for (const ListedObject& object : page.objects) entries.insert(object.key);
      listed.insert(listed.end(), entries.begin(), entries.end());
      REQUIRE(page.truncated == (listed.size() < expected.size()));
      REQUIRE((!page.truncated || entries.size() == request.most_entries));
      request.after = page.last;
      more = page.truncated;
    }
    REQUIRE(listed == expected);
  }
}

TEST_CASE("a large folder is read once for a listing, and again for the next") {
  const TestRoot root;
  for (int number = 0; number < 1000; ++number) root.add(std::to_string(number));
  const Descriptor bucket = Storage(root.path, true).open_bucket("data");
  FolderCache cache;
  const std::int64_t began_ns = wall_clock_ns();
  const auto names = cache.names_in(bucket.get(), began_ns);
  root.add("late");
  CHECK(cache.names_in(bucket.get(), began_ns) == names);
  CHECK(cache.names_in(bucket.get(), wall_clock_ns())->back() == "late");
}

}  // namespace ringrun::detail::store

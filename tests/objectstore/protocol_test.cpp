#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "base/mapping.hpp"
#include "base/text.hpp"
#include "objectstore/protocol/rdma.hpp"
#include "objectstore/server/body_decoder.hpp"
#include "objectstore/storage/record.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::store {

TEST_CASE("a signature is the one that botocore makes") {
  const Target target = parse_target("/bkt/a%20b?uploads&partNumber=1");
  Headers headers{{"host", "127.0.0.1:9000"}, {"x-amz-content-sha256", "UNSIGNED-PAYLOAD"}};
  const std::time_t now = parse_amz_date("20260101T000000Z").value_or(0);
  const Credentials credentials{"a/key", "testsecret"};
  sign_headers(credentials, "us-east-1", now, "GET", target.raw_path, target.query, headers);
  const std::string expected = "949df28c9620304d1e493447745b5cdd1d63a1b2472a800c31db7eec5236d703";
  CHECK(headers["authorization"].ends_with("Signature=" + expected));
  CHECK(authenticate({"GET", "", headers}, target, credentials, now).value == expected);
}

TEST_CASE("the CRCs have their catalogued check values, however the data is cut") {
  CHECK(hex(digest_of(HashAlgorithm::crc32, "123456789")) == "cbf43926");
  CHECK(hex(digest_of(HashAlgorithm::crc32c, "123456789")) == "e3069283");
  CHECK(hex(digest_of(HashAlgorithm::crc64nvme, "123456789")) == "ae8b14860a799888");

  std::mt19937 random(1);
  std::string data(1000, '\0');
  for (char& byte : data) byte = static_cast<char>(random());
  for (const HashAlgorithm algorithm :
       {HashAlgorithm::crc32, HashAlgorithm::crc32c, HashAlgorithm::crc64nvme}) {
    Digest bytewise(algorithm);
    for (const char byte : data) bytewise.update({&byte, 1});
    const std::string whole = digest_of(algorithm, data);
    CHECK(bytewise.finish() == whole);
    for (const std::size_t cut : {0, 1, 333, 1000}) {
      CHECK(combine_crcs(algorithm, digest_of(algorithm, data.substr(0, cut)),
                         digest_of(algorithm, data.substr(cut)), data.size() - cut) == whole);
    }
  }
}

TEST_CASE("a CRC reads nothing outside its data") {
  const auto page_bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const Mapping memory = Mapping::anonymous(3 * page_bytes);
  const std::string_view page(reinterpret_cast<char*>(memory.data()) + page_bytes, page_bytes);
  REQUIRE(::mprotect(memory.data(), page_bytes, PROT_NONE) == 0);
  REQUIRE(::mprotect(memory.data() + 2 * page_bytes, page_bytes, PROT_NONE) == 0);
  for (const HashAlgorithm algorithm :
       {HashAlgorithm::crc32, HashAlgorithm::crc32c, HashAlgorithm::crc64nvme}) {
    for (std::size_t bytes = 0; bytes <= 300; ++bytes) {
      REQUIRE(digest_of(algorithm, page.substr(0, bytes)) ==
              digest_of(algorithm, page.substr(page_bytes - bytes)));
    }
  }
}

TEST_CASE("a CRC32C covers more bytes than an int can count") {
  // Pages that are only read take no memory. The reference doubles one zero byte 31 times.
  const Mapping memory = Mapping::anonymous(2 * kGiB + 1);
  reinterpret_cast<char*>(memory.data())[2 * kGiB] = 'x';
  std::string zeros = digest_of(HashAlgorithm::crc32c, std::string(1, '\0'));
  for (std::uint64_t bytes = 1; bytes < 2 * kGiB; bytes *= 2) {
    zeros = combine_crcs(HashAlgorithm::crc32c, zeros, zeros, bytes);
  }
  CHECK(digest_of(HashAlgorithm::crc32c, {reinterpret_cast<char*>(memory.data()), 2 * kGiB + 1}) ==
        combine_crcs(HashAlgorithm::crc32c, zeros, digest_of(HashAlgorithm::crc32c, "x"), 1));
}

TEST_CASE("a range is clipped, ignored or refused") {
  const auto of_ten = [](const char* header) -> std::string {
    const auto range = parse_range(header, 10);
    return range ? std::to_string(range->offset) + "+" + std::to_string(range->bytes) : "all";
  };
  CHECK(of_ten("bytes=0-0") == "0+1");
  CHECK(of_ten("bytes=-99") == "0+10");
  CHECK(of_ten("bytes=3-99999999999999999999999") == "3+7");
  for (const char* ignored : {"", "bytes=5-4", "bytes=-", "bytes=0-1,3-4", "lines=1-2"}) {
    CHECK(of_ten(ignored) == "all");
  }
  for (const char* refused : {"bytes=10-", "bytes=-0", "bytes=18446744073709551616-"}) {
    CHECK_THROWS_AS(of_ten(refused), S3Error);
  }
}

TEST_CASE("malformed text is not half understood") {
  for (const char* target : {"", "a", "/%", "/%4", "/%zz", "/%-1", "/a?b=%", "/a?b&b=1"}) {
    CHECK_THROWS_AS(parse_target(target), S3Error);
  }
  for (const char* text : {"\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"}) {
    CHECK_FALSE(is_utf8(text));
  }
  for (const char* text : {"QQ", "QQ= ", "=", "Q===", " QQ=="}) CHECK_FALSE(from_base64(text));
  CHECK_FALSE(parse_amz_date("20260231T000000Z"));
  CHECK_FALSE(parse_record("ringrun-store 2\netag a\n"));
  CHECK_FALSE(parse_record("ringrun-store 1\netag a"));
  CHECK_THROWS_AS(parse_rdma_token(format_rdma_token({std::string(32, 'a'), UINT64_MAX, 2, 1})),
                  S3Error);
}

TEST_CASE("aws-chunked decodes alike wherever the network cuts it") {
  const std::string_view body = "3\r\nab\n\r\n2\r\n\r\n\r\n0\r\nName: value\r\n\r\n";
  for (std::size_t cut = 0; cut <= body.size(); ++cut) {
    BodyDecoder decoder({Signer("", "", ""), "", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"}, {});
    std::string data;
    for (const std::string_view piece : {body.substr(0, cut), body.substr(cut)}) {
      decoder.decode(piece, [&data](std::string_view decoded) { data += decoded; });
    }
    CHECK(decoder.finish() == Headers{{"name", "value"}});
    CHECK(data == "ab\n\r\n");
  }
}

}  // namespace ringrun::detail::store

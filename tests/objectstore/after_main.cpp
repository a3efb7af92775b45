// after_main BUCKET: a static destructor stores an object, with a client that main opened.
#include <ringrun/store.h>
#include <unistd.h>

#include <cstdio>

namespace {

struct Saver {
  ringrun_store* store = nullptr;
  const char* bucket = nullptr;

  ~Saver() {
    if (ringrun_store_put(store, bucket, "last", "words", 5) != RINGRUN_STORE_OK) {
      std::fprintf(stderr, "%s\n", ringrun_store_error_message());
      _exit(1);
    }
    ringrun_store_close(store);
  }
} saver;

}  // namespace

int main(int /*argc*/, char** argv) {
  saver.bucket = argv[1];
  ringrun_store_open(nullptr, nullptr, nullptr, RINGRUN_STORE_HTTP_ONLY, &saver.store);
  return ringrun_store_put(saver.store, saver.bucket, "first", "words", 5);
}

// The data path of RdmaService.

#include <array>

#include "objectstore/server/rdma_resources.hpp"
#include "objectstore/server/rdma_service.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::chrono::seconds kTileTimeout{30};

// Tile n of the transfer uses place n % kTilesInRing of the ring. Tiles complete in order.
class TilePipeline {
 public:
  TilePipeline(RdmaSession& session, TilePool& pool, const RdmaToken& token, std::uint64_t bytes)
      : session_(session),
        ring_(pool.acquire()),
        token_(token),
        bytes_(bytes),
        tile_bytes_(std::min<std::size_t>(kTileBytes, session.pair.path().max_message_bytes)) {}

  // Closing the queue pair stops work that is still posted, before another transfer gets the ring.
  ~TilePipeline() {
    if (completed_ == posted_) return;
    session_.failed = true;
    session_.pair.close();
  }

  std::uint64_t tiles() const { return (bytes_ + tile_bytes_ - 1) / tile_bytes_; }
  std::uint64_t posted() const { return posted_; }
  std::uint64_t offset_of(std::uint64_t tile) const { return tile * tile_bytes_; }
  std::span<char> memory_of(std::uint64_t tile) const {
    const ibv_sge span = span_of(tile);
    return {reinterpret_cast<char*>(span.addr), span.length};
  }

  void post_next(ibv_wr_opcode opcode) {
    ibv_sge span = span_of(posted_);
    const std::uint64_t tile = posted_++;
    session_.pair.post({.id = tile,
                        .opcode = opcode,
                        .spans = {&span, 1},
                        .remote = {token_.address + offset_of(tile), token_.key}});
  }

  void await(std::uint64_t tile) {
    std::array<ibv_wc, kTilesInRing> room{};
    while (completed_ <= tile) {
      const std::span<ibv_wc> completions = session_.completions.wait(room, kTileTimeout);
      if (completions.empty()) {
        throw S3Error(kRdmaFailed, "RDMA with {} has made no progress for 30 s, from {}",
                      session_.peer, session_.pair.describe());
      }
      for (const ibv_wc& completion : completions) {
        if (completion.status != IBV_WC_SUCCESS) {
          throw S3Error(kRdmaFailed, session_.pair.failure(completion, session_.peer).what());
        }
        ++completed_;
      }
    }
  }

 private:
  ibv_sge span_of(std::uint64_t tile) const {
    return ring_->region.span(tile % kTilesInRing * tile_bytes_,
                              std::min<std::uint64_t>(tile_bytes_, bytes_ - offset_of(tile)));
  }

  RdmaSession& session_;
  TilePool::Lease ring_;
  const RdmaToken& token_;
  std::uint64_t bytes_;
  std::size_t tile_bytes_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace

RdmaTransfer::RdmaTransfer(std::shared_ptr<RdmaSession> session, TilePool& tiles, RdmaToken token)
    : session_(std::move(session)), tiles_(&tiles), token_(std::move(token)) {}

RdmaTransfer::~RdmaTransfer() {
  if (!session_) return;
  session_->last_used = RdmaSession::Clock::now();
  session_->busy = false;
}

void RdmaTransfer::deliver(std::uint64_t bytes,
                           const std::function<void(std::uint64_t, std::span<char>)>& fill) {
  if (bytes == 0) return;
  TilePipeline pipeline(*session_, *tiles_, token_, bytes);
  for (std::uint64_t tile = 0; tile < pipeline.tiles(); ++tile) {
    if (tile >= kTilesInRing) pipeline.await(tile - kTilesInRing);
    fill(pipeline.offset_of(tile), pipeline.memory_of(tile));
    // The immediate gives the client a completion, its only proof that the data is in its memory.
    const bool is_last = tile + 1 == pipeline.tiles();
    pipeline.post_next(is_last ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE);
  }
  pipeline.await(pipeline.tiles() - 1);
}

void RdmaTransfer::fetch(const std::function<void(std::string_view)>& take) {
  if (token_.bytes == 0) return;
  TilePipeline pipeline(*session_, *tiles_, token_, token_.bytes);
  for (std::uint64_t tile = 0; tile < pipeline.tiles(); ++tile) {
    while (pipeline.posted() < std::min(tile + kTilesInRing, pipeline.tiles())) {
      pipeline.post_next(IBV_WR_RDMA_READ);
    }
    pipeline.await(tile);
    const std::span<char> memory = pipeline.memory_of(tile);
    take({memory.data(), memory.size()});
  }
}

}  // namespace ringrun::detail::store

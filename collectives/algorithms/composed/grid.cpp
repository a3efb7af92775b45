// A short all-to-all in bundles. A host's ranks stand in a grid, or in one row that is also its
// one column if they are few. All blocks from a row to a column go together: a rank of the row
// collects them, and either posts them or sends them to a rank of the column, which posts them.
#include <cmath>

#include "collectives/algorithms/composed/composer.hpp"

namespace ringrun::detail::algorithms {
namespace {

class GridExchange {
 public:
  explicit GridExchange(const Participant& self) : self_(self), composer_(self) {
    const Levels levels(self);
    for (const Range host : levels.hosts()) add_lines(levels, host);
    posts_ = composer_.add_shelf(self.ranks());
    if (most_local_pieces_ > 0) local_bundles_ = composer_.add_shelf(most_local_pieces_);
    if (levels.host_count() > 1) remote_bundles_ = composer_.add_shelf(most_remote_pieces());
  }

  RankSchedule compose() {
    Bundle blocks;
    for (const Line& column : columns_) append(blocks, bundle_of(Place::input, column));
    for (Piece& block : blocks) block.sized_like = 0;
    composer_.post(posts_, blocks, rows_[own_row_]);
    hand_on_bundles();
    post_remote_bundles();
    take_own_blocks();
    RankSchedule schedule = composer_.finish();
    if (has_grid()) {
      // A row's posts are awaited together, and so are a column's bundles.
      schedule.rosters.assign(schedule.board_slots, local_ranks_along(columns_));
      schedule.rosters.at(posts_.slot) = local_ranks_along(rows_);
    }
    return schedule;
  }

 private:
  using Line = std::vector<int>;

  static int size_of(const Line& line) { return static_cast<int>(line.size()); }
  static int divide_up(int whole, int part) { return (whole + part - 1) / part; }
  // The rank of `line` that deals with the row or column of that number.
  static int gateway(const Line& line, int other) { return line[other % size_of(line)]; }

  // Both ends take the same place in their lines. Equal hosts of one row then stay on one rail.
  int sender(int row, int column) const { return gateway(rows_[row], row + column); }
  int receiver(int row, int column) const { return gateway(columns_[column], row + column); }

  int lines() const { return static_cast<int>(rows_.size()); }
  bool has_grid() const { return local_lines_.size() > 1; }

  Line local_ranks_along(const std::vector<Line>& lines) const {
    Line ranks;
    for (int line = local_lines_.first; line < local_lines_.end; ++line)
      ranks.insert(ranks.end(), lines[line].begin(), lines[line].end());
    return ranks;
  }

  void add_lines(const Levels& levels, Range host) {
    const int count = host.size() <= kHostFanIn ? 1 : int(std::ceil(std::sqrt(host.size())));
    const int first = lines();
    columns_.resize(first + count);
    for (int row = 0; row < count; ++row) {
      const Range part = host.part(row, count);
      rows_.push_back(levels.ranks_in(part));
      if (part.contains(levels.own_position())) own_row_ = first + row;
    }
    for (int position = host.first; position < host.end; ++position) {
      const int column = first + (position - host.first) % count;
      if (position == levels.own_position()) {
        local_lines_ = {first, first + count};
        own_column_ = column;
        place_in_column_ = size_of(columns_[column]);
      }
      columns_[column].push_back(levels.rank_at(position));
    }
    for (int column = first; column < lines(); ++column)
      column_starts_.push_back(column_starts_.back() + size_of(columns_[column]));
    if (count == 1) return;
    const int longest = divide_up(host.size(), count);
    most_local_pieces_ =
        std::max(most_local_pieces_, divide_up(count, host.size() / count) * longest * longest);
  }

  int most_remote_pieces() const {
    const int longest_row = size_of(*std::ranges::max_element(rows_, {}, size_of));
    int most = 0;
    for (const Line& column : columns_) {
      const int size = size_of(column);
      if (size > 1) most = std::max(most, divide_up(lines(), size) * size * longest_row);
    }
    return most;
  }

  Bundle posted_by(int rank, int column, int place) {
    return composer_.take(posts_, rank, column_starts_[column] + place, Bundle(1));
  }

  // The blocks for each rank of the column lie together.
  Bundle collect_for(int column) {
    Bundle bundle;
    for (int place = 0; place < size_of(columns_[column]); ++place) {
      for (const int rank : rows_[own_row_]) append(bundle, posted_by(rank, column, place));
    }
    return bundle;
  }

  void hand_on_bundles() {
    Bundle local;
    Line readers;
    for (int column = 0; column < lines(); ++column) {
      if (!local_lines_.contains(column)) {
        if (sender(own_row_, column) == self_.rank)
          composer_.send(collect_for(column), receiver(own_row_, column), 0);
      } else if (has_grid() && gateway(rows_[own_row_], column) == self_.rank) {
        append(local, collect_for(column));
        readers.insert(readers.end(), columns_[column].begin(), columns_[column].end());
      }
    }
    if (!local.empty()) composer_.post(local_bundles_, local, readers);
  }

  void post_remote_bundles() {
    const Line& column = columns_[own_column_];
    Bundle remote;
    for (int row = 0; row < lines(); ++row) {
      if (local_lines_.contains(row) || receiver(row, own_column_) != self_.rank) continue;
      append(remote, composer_.received(sender(row, own_column_), 0,
                                        Bundle(rows_[row].size() * column.size())));
    }
    if (!remote.empty()) composer_.post(remote_bundles_, remote, column);
  }

  // Where the bundle for this rank's column starts among those that a local row's gateway posts.
  int local_bundle_start(const Line& row) const {
    int start = 0;
    for (int column = own_column_ - size_of(row); column >= local_lines_.first;
         column -= size_of(row))
      start += size_of(row) * size_of(columns_[column]);
    return start;
  }

  void take_own_blocks() {
    for (int number = local_lines_.first; number < local_lines_.end; ++number) {
      const Line& row = rows_[number];
      if (has_grid()) {
        take_row(row, local_bundles_, gateway(row, own_column_), local_bundle_start(row));
        continue;
      }
      for (const int rank : row)
        composer_.copy(posted_by(rank, own_column_, place_in_column_), {{output(rank)}});
    }
    const Line& column = columns_[own_column_];
    std::vector<int> starts(column.size());  // of the next bundle that each of its ranks posts
    for (int number = 0; number < lines(); ++number) {
      if (local_lines_.contains(number)) continue;
      int& start = starts[number % size_of(column)];
      take_row(rows_[number], remote_bundles_, receiver(number, own_column_), start);
      start += size_of(rows_[number]) * size_of(column);
    }
  }

  void take_row(const Line& row, const Shelf& shelf, int owner, int bundle_start) {
    const int first = bundle_start + place_in_column_ * size_of(row);
    composer_.copy(composer_.take(shelf, owner, first, Bundle(row.size())),
                   bundle_of(Place::output, row));
  }

  const Participant& self_;
  Composer composer_;
  std::vector<Line> rows_;  // of all hosts
  std::vector<Line> columns_;
  std::vector<int> column_starts_{0};  // in a rank's post, which has its blocks column by column
  Range local_lines_;                  // the rows and columns of this host
  int own_row_ = 0;
  int own_column_ = 0;
  int place_in_column_ = 0;
  int most_local_pieces_ = 0;
  Shelf posts_;
  Shelf local_bundles_;
  Shelf remote_bundles_;
};

}  // namespace

RankSchedule hierarchical_grid_all_to_all(const Participant& self) {
  return GridExchange(self).compose();
}

}  // namespace ringrun::detail::algorithms

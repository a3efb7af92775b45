// One end of a running test: its streams, its clock and its intervals.
#pragma once

#include <deque>

#include "tcpbench/protocol/control.hpp"
#include "tcpbench/session/report.hpp"
#include "tcpbench/streams/data_stream.hpp"

namespace ringrun::detail::tcpbench {

class RunningTest {
 public:
  // Starts the clock and the streams, for the parameters in `report`.
  RunningTest(std::vector<Descriptor> sockets, Control& control, const Observer& observer,
              TestReport& report);
  ~RunningTest() { stop_streams(); }

  // Returns true when a client has measured enough, and false when a control message has come.
  // Throws if the peer has vanished or a stream has failed.
  bool run();

  void stop_sending();
  // Waits for at most `seconds`, until the peer has what was written.
  void await_delivery(double seconds);
  // Tells the peer's receivers that no more will come.
  void close_senders();
  // Waits for at most `seconds`, until the peer has closed its senders and all is read.
  void await_closing(double seconds);

  // Stops all streams and puts this end's counts in the report. Later calls return the same.
  const Results& finish();

 private:
  // Counts since the start of the test.
  struct Reading {
    double at = 0;
    std::vector<StreamSample> streams;
  };

  void stop_streams() noexcept;
  Reading read_streams() const;
  std::vector<StreamSample> between(const Reading& from, const Reading& to) const;
  bool close_interval(const Reading& reading);
  void count_unread_bytes(Reading& reading) const;
  void end_omitted_period(const Reading& reading);
  bool quota_is_spent() const;
  void check_health(const Reading& reading);

  Control& control_;
  const Observer& observer_;
  TestReport& report_;
  const Parameters& parameters_;

  PollFlag changed_;
  PollFlag stop_senders_;
  PollFlag stop_receivers_;
  Quota send_quota_;
  Quota receive_quota_;
  std::deque<DataStream> streams_;

  double started_at_ = 0;
  bool omitting_ = true;
  Reading origin_;  // at the end of the omitted period
  Reading previous_;
  int intervals_since_origin_ = 0;
  std::int64_t delivered_bytes_ = 0;
  double delivered_at_ = 0;
  double stream_closed_at_ = kNever;
  double sending_ended_at_ = kNever;
  std::optional<Results> results_;
};

}  // namespace ringrun::detail::tcpbench

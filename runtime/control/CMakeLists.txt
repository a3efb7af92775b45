ringrun_add_part(ringrun_control
  SOURCES
    wire/channel.cpp wire/dialler.cpp wire/file_passing.cpp wire/framing.cpp wire/handshake.cpp
    wire/host_socket.cpp wire/listener.cpp wire/preamble.cpp wire/reactor.cpp wire/stream.cpp
    wire/outages.cpp diagnosis/silent_hosts.cpp rank/connection_watch.cpp rank/redialler.cpp
    diagnosis/call_search.cpp diagnosis/diagnoser.cpp diagnosis/digest_table.cpp
    diagnosis/disagreement.cpp diagnosis/failure_diagnosis.cpp diagnosis/job_view.cpp
    diagnosis/diagnoser_watches.cpp diagnosis/last_place.cpp
    diagnosis/rank_set.cpp diagnosis/stacks.cpp diagnosis/wait_graph.cpp diagnosis/wait_nodes.cpp
    rank/crash_handler.cpp rank/python_frames.cpp rank/stack_note.cpp rank/wait_reporter.cpp
    coordinator/coordinator.cpp coordinator/router.cpp
    coordinator/router_recovery.cpp diagnosis/diagnoser_losses.cpp
    recovery/ballots.cpp recovery/protocol.cpp
    relay/digest_filter.cpp relay/outbox.cpp relay/rank_server.cpp relay/relay.cpp
    rank/control_client.cpp rank/fork_guard.cpp rank/own_coordinator.cpp rank/pairing.cpp
    services/name_table.cpp services/service_messages.cpp services/spawn_order.cpp
    stragglers/comparison.cpp stragglers/straggler_watch.cpp stragglers/timekeeper.cpp
    stragglers/timesheet.cpp
    digest_writer.cpp messages.cpp session.cpp table.cpp
  LINKS ringrun_bootstrap ringrun_options ringrun_journal ringrun_asio ringrun_json
        ringrun_wait_meter)

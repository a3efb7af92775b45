ringrun_add_part(ringrun_control
  SOURCES
    wire/channel.cpp wire/dialler.cpp wire/framing.cpp wire/handshake.cpp
    wire/listener.cpp wire/preamble.cpp wire/reactor.cpp wire/stream.cpp
    diagnosis/call_search.cpp diagnosis/diagnoser.cpp diagnosis/digest_table.cpp
    diagnosis/disagreement.cpp diagnosis/failure_diagnosis.cpp diagnosis/job_view.cpp
    diagnosis/wait_graph.cpp
    coordinator/coordinator.cpp coordinator/router.cpp
    rank/control_client.cpp rank/fork_guard.cpp rank/pairing.cpp
    services/name_table.cpp services/service_messages.cpp services/spawn_order.cpp
    digest_writer.cpp messages.cpp session.cpp
  LINKS ringrun_bootstrap ringrun_options ringrun_journal ringrun_asio
        ringrun_json OpenSSL::SSL)

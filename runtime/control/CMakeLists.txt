ringrun_add_part(ringrun_control
  SOURCES
    wire/channel.cpp wire/dialler.cpp wire/framing.cpp wire/handshake.cpp
    wire/listener.cpp wire/preamble.cpp wire/reactor.cpp wire/secret.cpp wire/stream.cpp
    diagnosis/alignment.cpp diagnosis/inquest.cpp diagnosis/job_view.cpp diagnosis/diagnoser.cpp
    diagnosis/digest_table.cpp diagnosis/wait_graph.cpp
    coordinator/coordinator.cpp coordinator/router.cpp
    rank/agent.cpp rank/bootstrap.cpp rank/fork_guard.cpp rank/pairing.cpp rank/pmi_client.cpp
    messages.cpp session.cpp ticket.cpp
  LINKS ringrun_options ringrun_journal ringrun_asio ringrun_json OpenSSL::SSL)

ringrun_add_part(ringrun_tcpbench
  SOURCES net/socket.cpp net/waiting.cpp
          protocol/control.cpp protocol/json.cpp protocol/parameters.cpp protocol/results.cpp
          protocol/values.cpp
          process/affinity.cpp process/daemon.cpp
          streams/data_stream.cpp streams/tcp.cpp streams/udp.cpp
          session/client.cpp session/running_test.cpp session/report.cpp session/server.cpp
          session/server_session.cpp
          output/iperf_json.cpp output/printer.cpp output/text.cpp
          sweep/statistics.cpp sweep/sweep.cpp sweep/sampled_test.cpp
  LINKS ringrun_json)

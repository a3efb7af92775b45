"""Collectives on GPU memory, over verbs."""


def test_collectives_on_device_memory_equal_the_scalar_reference(rdma_host, ringrun, program,
                                                                 gpu_env):
    passed_on = [word for name, value in gpu_env.items() for word in ("-x", f"{name}={value}")]
    output = rdma_host.check([ringrun, "-np", 3, "--transport", "verbs", *passed_on,
                              program("collectives_check"), 1, 15, "600K", "--mixed-memory"])
    assert "15 cases passed on 3 ranks" in output

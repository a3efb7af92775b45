ringrun_add_pytest(store_server
  FILES test_s3_api.py test_nothing_lost.py test_nobody_let_in.py)
ringrun_add_pytest(store_clients SLOW FILES test_client.py test_real_clients.py)

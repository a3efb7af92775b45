ringrun_add_pytest(package FILES test_installed.py)
ringrun_add_pytest(package_builds FILES test_deb.py test_fetch_content.py SLOW)

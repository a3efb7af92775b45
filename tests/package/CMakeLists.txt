ringrun_add_pytest(package FILES test_configure.py test_installed.py test_python.py SLOW)
ringrun_add_pytest(package_mpi FILES test_build_systems.py SLOW)
ringrun_add_pytest(package_fortran FILES test_fortran_projects.py SLOW)
ringrun_add_pytest(package_builds FILES test_deb.py test_fetch_content.py SLOW)

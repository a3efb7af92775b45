/* A library with nothing in it. driver.cpp says what it is for. */
typedef int ringrun_marker;

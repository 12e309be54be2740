// Functions marked PROBE are called by the tests through ctypes; see support/probe.py.
#pragma once

#define PROBE __attribute__((visibility("default")))

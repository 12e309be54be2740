// The former name of util/json_reader.h.
#include "util/json_reader.h"

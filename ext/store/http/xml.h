// Reads and writes the small XML documents of object stores.
#pragma once

#include "util/buffer.h"

// Gets each element as it ends. `path` names it from below the root, as "Contents/Key".
typedef bool (*XmlVisitor)(void *context, const char *path, const char *text, Error *error);

// `root` is the name that the outermost element must have; NULL takes any. `visit` may be NULL too.
MUST_USE bool xml_walk(Bytes xml, const char *root, XmlVisitor visit, void *context, Error *error);

// Appends <name>text</name>.
void xml_append_element(Buffer *out, const char *name, const char *text);

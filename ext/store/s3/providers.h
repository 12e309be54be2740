// Fetches the credentials of an identity: from a process, an agent, the instance or STS.
#pragma once

#include "store/s3/endpoints.h"
#include "store/s3/identity.h"

// `credentials` is as credentials_obtain takes it.
MUST_USE bool provider_obtain(const Bucket *bucket, const Endpoints *endpoints,
                              const Identity *identity, Credentials *credentials, Error *error);

// The JSON that a process prints, or that an agent or the instance sends. No error quotes it.
MUST_USE bool provider_parse_json(Bytes json, bool from_process, Credentials *credentials,
                                  Arena *arena, Error *error);

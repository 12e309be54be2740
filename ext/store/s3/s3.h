// S3, and the services that speak its protocol.
#pragma once

typedef struct Service Service;

extern const Service S3_SERVICE;

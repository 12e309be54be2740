// Google Cloud Storage.
#pragma once

typedef struct Service Service;

extern const Service GCS_SERVICE;

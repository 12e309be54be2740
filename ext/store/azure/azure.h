// Azure Blob Storage, with a hierarchical namespace or without.
#pragma once

typedef struct Service Service;

extern const Service AZURE_SERVICE;

// The list of the doctor's tables.
#include "sqlite/tables/doctor/tables.h"

const ScanTable *const doctor_tables[] = {&files_table,  &check_table,  &garbage_table,
                                          &verify_table, &advice_table, NULL};

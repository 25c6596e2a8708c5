/* The report as the ?auto page of httpd's mod_status. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Always returns 0. */
int httpd_fields_write(FILE *out, json_t *report);

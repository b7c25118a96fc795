/* What all pages share. */
#ifndef RW_REPORT_HTML_H
#define RW_REPORT_HTML_H

#include "report/json_values.h"

/* The build makes these from the files in page/. */
extern const unsigned char rw_page_style[], rw_page_script[];

/* An element that holds only text. `tag` may have attributes. */
void rw_html_element(const char *tag, const char *text, FILE *out);

/* Up to and with the heading. `scenario` may be NULL. */
void rw_html_begin(const char *command, const char *scenario, const char *headline, FILE *out);
/* From the warnings on. It frees `data`, and is false if that is NULL or memory is short. */
bool rw_html_end(json_t *data, const rw_diag *diag, FILE *out);

#endif

/* Writes the statistics to the file that the stats option names. For the program's threads. */
#pragma once

/* For the end of the process. Does nothing without that option. */
void stats_file_write(void);

/* For the child of a fork. */
void stats_file_forget(void);

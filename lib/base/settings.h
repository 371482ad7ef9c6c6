/* Finds this process's options, in the configuration file and then in the environment. */
#pragma once

/* For start-up. Sets `options`, and reports what is wrong with them. */
void settings_load(void);

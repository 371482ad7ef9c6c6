/* `minesweeper --complete WORD...`, which the shells' completion scripts call with the command line
 * as far as the cursor. The answers come from each command's help and from the table of options.
 *
 * The first line printed is "words", "files", "folders", or "program N" if word N, counting from 1,
 * starts another command line. The second is the start of the last word that is already settled,
 * such as "--unit=". With "words", each further line is a way to finish the rest. */
#pragma once

#include "cli/cli.h"

void complete(const struct command *const *commands, size_t command_count, char **words,
              size_t count);

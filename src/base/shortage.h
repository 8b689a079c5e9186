/* Much of berm takes a file that it cannot open for one that is not there. That is wrong if the
 * machine has run out of descriptors or memory. The helpers of base/fs.h count such failures,
 * and whoever draws a conclusion from many files first asks if there was one. */
#pragma once

/* Counts `result` if it is such a negative errno, and passes it on. Any thread may call it. */
int shortage_note(int result);

/* The same for the result of a system call, which has the error in errno. */
int shortage_watch(int result);

unsigned shortage_mark(void);
/* The negative errno of the latest since the mark, or 0. A mark of 0 is berm's start. */
int shortage_since(unsigned mark);

/* What the user can do about a negative errno, as in "free some space". */
const char *shortage_fix(int error);

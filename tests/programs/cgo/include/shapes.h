#include <stdint.h>

struct box { char tag; double width; short height; };

extern int counter;
struct box scaled(struct box box);
int call_back(uintptr_t handle, int n);
int call_from_thread(uintptr_t handle, int n);

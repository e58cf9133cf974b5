#include <pthread.h>

#include "_cgo_export.h"
#include "shapes.h"

int counter = 40;

struct box scaled(struct box box) {
	box.width *= SCALE;
	box.height *= SCALE;
	return box;
}

int call_back(uintptr_t handle, int n) {
	struct invoke_return result = invoke(handle, n);
	return result.r1 ? result.r0 : -1;
}

struct call { uintptr_t handle; int n; };

static void *run(void *argument) {
	struct call *call = argument;
	call->n = call_back(call->handle, call->n);
	return NULL;
}

int call_from_thread(uintptr_t handle, int n) {
	struct call call = {handle, n};
	pthread_t thread;
	pthread_create(&thread, NULL, run, &call);
	pthread_join(thread, NULL);
	return call.n;
}

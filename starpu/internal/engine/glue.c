#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "_cgo_export.h"

// MPI's own wait would spin, and take a core from the workers.
void take_minima(int64_t *values, int count, MPI_Comm comm) {
	MPI_Request request;
	MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MIN, comm, &request);
	for (int done, tries = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done; tries += tries < 1000)
		if (tries > 100)
			usleep(tries / 4);
}

static unsigned yield(void *unused) {
	sched_yield();
	return 1;
}

// An idle worker would spin, and keep the submitter and MPI off its core for a whole time slice.
void share_idle_cores(void) { starpu_idle_hook_register(yield, NULL); }

static void on_cpu(void *buffers[], void *work) { flashcore_run((uintptr_t)work, buffers, 0); }

static void on_opencl(void *buffers[], void *work) {
	cl_command_queue queue;
	starpu_opencl_get_current_queue(&queue);
	flashcore_run((uintptr_t)work, buffers, (uintptr_t)queue);
}

// Tasks whose operations are within a fifth of each other share a history.
static size_t size_class(struct starpu_task *task, unsigned implementation) { return exp2(round(4 * log2(task->flops + 1)) / 4); }

// StarPU keeps both structures until it shuts down.
struct starpu_codelet *new_codelet(const char *name, uint32_t where) {
	struct starpu_codelet *codelet = calloc(1, sizeof *codelet);
	struct starpu_perfmodel *model = calloc(1, sizeof *model);
	*model = (struct starpu_perfmodel){.type = STARPU_HISTORY_BASED, .symbol = name, .size_base = size_class};
	*codelet = (struct starpu_codelet){.name = name, .where = where, .nbuffers = STARPU_VARIABLE_NBUFFERS, .model = model};
	codelet->cpu_funcs[0] = where & STARPU_CPU ? on_cpu : NULL;
	codelet->opencl_funcs[0] = where & STARPU_OPENCL ? on_opencl : NULL;
	return codelet;
}

int insert_task(struct starpu_codelet *codelet, int rank, struct starpu_data_descr *data, int count, uintptr_t work, double flops) {
	return starpu_mpi_task_insert(MPI_COMM_WORLD, codelet, STARPU_EXECUTE_ON_NODE, rank, STARPU_DATA_MODE_ARRAY, data, count,
	                              STARPU_CL_ARGS_NFREE, (void *)work, (size_t)0, STARPU_FLOPS, flops, 0);
}

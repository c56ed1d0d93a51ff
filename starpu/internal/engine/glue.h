// What cgo cannot call itself: macros, variadic functions and callbacks.

#define CL_TARGET_OPENCL_VERSION 120
#include <starpu.h>
#include <starpu_mpi.h>
#include <stdlib.h>

static inline MPI_Comm world(void) { return MPI_COMM_WORLD; }
static inline MPI_Datatype mpi_byte(void) { return MPI_BYTE; }
static inline MPI_Info mpi_no_info(void) { return MPI_INFO_NULL; }

void share_idle_cores(void);
void take_minima(int64_t *values, int count, MPI_Comm comm);
struct starpu_codelet *new_codelet(const char *name, uint32_t where);
int insert_task(struct starpu_codelet *codelet, int rank, struct starpu_data_descr *data, int count, uintptr_t work, double flops);

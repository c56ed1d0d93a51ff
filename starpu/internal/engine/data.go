package engine

// #include "glue.h"
import "C"

import (
	"fmt"
	"syscall"
)

// EveryRank owns data of which each rank has a copy of its own.
const EveryRank = C.STARPU_MPI_PER_NODE

// Mode says what is done with data.
type Mode uint32

// The modes. With Write, the old contents are not fetched.
const (
	Read   Mode = C.STARPU_R
	Write  Mode = C.STARPU_W
	Update Mode = C.STARPU_RW
)

// Data is a run of bytes, for which StarPU allocates memory wherever it is used. The zero Data is none.
type Data struct{ handle C.starpu_data_handle_t }

// Register makes data that the ranks know by a tag. It must be written before it is read.
func Register(bytes int, tag int64, owner int) Data {
	var handle C.starpu_data_handle_t
	C.starpu_vector_data_register(&handle, -1, 0, C.uint32_t(max(bytes, 1)), 1)
	C.starpu_mpi_data_register_comm(handle, C.starpu_mpi_tag_t(tag), C.int(owner), C.world())
	return Data{handle}
}

// Unregister frees the data once the tasks submitted so far have ended.
func (d Data) Unregister() { C.starpu_data_unregister_submit(d.handle) }

// Forget drops the copies that ranks other than the owner have. Every rank that has registered the data must call it.
func (d Data) Forget() { C.starpu_mpi_cache_flush(C.world(), d.handle) }

// Bring queues a copy to a rank. Both that rank and the owner must call it.
func (d Data) Bring(rank int) {
	C.starpu_mpi_get_data_on_node_detached(C.world(), d.handle, C.int(rank), nil, nil)
}

// Use waits for the tasks that come before, and lends the data's address in main memory.
func (d Data) Use(mode Mode, use func(address uintptr) error) error {
	if code := C.starpu_data_acquire(d.handle, C.enum_starpu_data_access_mode(mode)); code != 0 {
		return fmt.Errorf("acquiring a tile: %w", syscall.Errno(-code))
	}
	defer C.starpu_data_release(d.handle)
	return use(uintptr(C.starpu_data_handle_to_pointer(d.handle, C.STARPU_MAIN_RAM)))
}

! Rank 0 comes late to sums and messages, in the binding that the preprocessor chooses.
program sums
#if defined(F08)
  use mpi_f08
  implicit none
#elif defined(MODULE)
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: rank, ranks, round, i, error
  double precision :: own(50), total(50)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  own = [(sqrt(dble(i + 7 * rank)) * 3d0**(rank * i / 9), i = 1, 50)]
  do round = 1, 8
    if (rank == 0 .and. round == 1) call execute_command_line('sleep 0.3')
    call MPI_Allreduce(own, total, 50, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    own = own / 3 + total / 7
    call MPI_Allreduce(MPI_IN_PLACE, own, 50, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    own = own / (rank + 3)
    call MPI_Sendrecv_replace(own, 50, MPI_DOUBLE_PRECISION, mod(rank + 1, ranks), 0, &
                              mod(rank + ranks - 1, ranks), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end do
  if (rank == 0) print '(z16)', own
  call MPI_Finalize(error)
end program

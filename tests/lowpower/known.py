"""An mpi4py program whose calls and bytes are known."""

import time

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
numbers = np.ones(100)
for _ in range(3):
    world.Allreduce(MPI.IN_PLACE, numbers)
world.Alltoall(numbers, np.empty(100))
if world.rank == 0:
    world.Recv(numbers, source=1)
    time.sleep(0.3)
    world.send("late", dest=1)
else:
    world.Isend(numbers[:10], dest=0).Wait()
    print(world.recv(source=0), numbers[0])

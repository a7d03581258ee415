#pragma once

/* Prefetch into the second-level cache, which can await many more lines than the first. */
#define FETCH(address) __builtin_prefetch(address, 0, 2)

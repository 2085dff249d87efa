// The handler imports this first, because loading its other modules would grow the young generation.
import { favorMemoryOverSpeed } from "../../shared/heap.ts";

favorMemoryOverSpeed();

import { join } from "node:path";
import { fromSnapshot } from "./node-snapshot.ts";

export const compileCache = join(import.meta.dirname, "../../.stage/compile-cache");

/**
 * The environment with which the tests and `npm start` trade memory, and some default settings of
 * their servers, for CPU time. The benchmarks and the soak do without it.
 */
export function thriftyEnvironment() {
  return {
    STAGE_THRIFTY: "true",
    GOGC: "200",
    GOMAXPROCS: "1",
    NODE_COMPILE_CACHE: compileCache,
    NODE_OPTIONS: JSON.stringify(fromSnapshot()[0]),
  };
}

export const isThrifty = () => process.env.STAGE_THRIFTY !== undefined;

/** A timer beyond this fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

export const LATE: unique symbol = Symbol("late");

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.ceil(milliseconds)));
}

/** The outcome of `work`, or `LATE`. The work is not stopped. */
export async function within<T>(milliseconds: number, work: Promise<T>): Promise<T | typeof LATE> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const late = new Promise<typeof LATE>((resolve) => {
    timer = setTimeout(resolve, Math.min(Math.ceil(milliseconds), LONGEST_TIMER), LATE);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Returns a function that gives the milliseconds since this call. */
export function stopwatch(): () => number {
  const start = performance.now();
  return () => performance.now() - start;
}

// Refusals: specs/errors.md. Any other exception is a fault in this code, and is never turned into one.

export class Refusal extends Error {
  constructor(code, detail = code) {
    super(detail);
    this.code = code;
  }
}

export function refuse(code, detail) {
  throw new Refusal(code, detail);
}

export function check(condition, code) {
  if (!condition) refuse(code);
}

/** For a `catch` block: gives the code of a refusal, and throws anything else again. */
export function codeOf(error) {
  if (error instanceof Refusal) return error.code;
  throw error;
}

/** Runs one numbered check whose faults all have the same code. */
export function refusingAs(code, work) {
  try {
    return work();
  } catch (error) {
    return refuse(code, codeOf(error));
  }
}

import { withQuery } from "./route.js";

// Longer than a broker waits for the others, even a few times over.
const timeoutMs = 20_000;

// Lost means that the broker is not there.
export class Lost extends Error {}

// Refused is the broker's own answer to a request.
export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const silence = () => Promise.reject(new Lost("The broker does not answer."));

export async function get(path, params) {
  // Without a base, an address that holds a user and a password would make fetch fail.
  const url = new URL(withQuery(`console/api/${path}`, params), location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) }).catch(silence);
  if (response.headers.get("Content-Type") !== "application/json") {
    throw new Lost(response.status === 404 ? "The broker is still starting." : `The broker cannot be reached (HTTP ${response.status}).`);
  }
  const body = await response.json().catch(silence);
  if (!response.ok) throw new Refused(response.status, body.error);
  return body;
}

// Requests to the server. Paths are relative, so that they carry the token of the page's address.

export class Unreachable extends Error {}

async function answerTo(path, options) {
  let response, text;
  try {
    response = await fetch(path, options);
    text = await response.text();
  } catch {
    throw new Unreachable();
  }
  if (response.status === 403) throw new Unreachable(); // a later run has the port, and another token
  if (!response.ok) throw new Error(text);
  return JSON.parse(text);
}

export const get = (path, query = {}) => answerTo(`${path}?${new URLSearchParams(query)}`);

export const post = (path, content = {}) =>
  answerTo(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(content) });

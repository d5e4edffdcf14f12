// ask returns one of the replica's reports, or throws with its refusal.
export async function ask(path, signal) {
  // Not relative to the document: fetch refuses a URL that has inherited a user and password.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), { signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

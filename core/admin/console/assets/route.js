// All that a view shows follows from the address's fragment, so any state can be bookmarked or sent to a colleague.

export function current() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  return { path: path.split("/"), params: Object.fromEntries(new URLSearchParams(query)) };
}

export function withQuery(path, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value !== undefined && value !== "")));
  return query ? `${path}?${query}` : path;
}

export const to = (path, params) => withQuery(`#/${path}`, params);

// changed is the present address with some parameters replaced.
export function changed(params) {
  const route = current();
  return to(route.path.join("/"), { ...route.params, ...params });
}

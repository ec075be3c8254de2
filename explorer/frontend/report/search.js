// The report's search. It must give the same answers as the widget's, in views/picture/search.py.

const TERM = /(?:(name|op|dtype|shape):)?((?:\[[^\]]*\]?|[^\s[])+)/g;

const normalise = (text) => text.toLowerCase().replaceAll(" ", "");

/** The texts that a query is matched against. `fields` has the members of Python's `search.Fields`. */
export function searchable(fields) {
  const [name, op, types] = [fields.names, fields.op, fields.types].map(normalise);
  const shape = (types.match(/\[.*/g) ?? []).join("\n");
  return { name, op, dtype: fields.dtypes, shape, anything: [name, op, types].join("\n") };
}

/** The records that match every word of the query, exact matches first. Each extends a `searchable`. */
export function find(records, query) {
  const terms = [...query.toLowerCase().matchAll(TERM)];
  let found = terms.length ? records : [];
  for (const [, field = "anything", word] of terms) {
    const text = normalise(word);
    found = found.filter((each) => each[field].includes(text));
    const exact = ["op", "dtype"].includes(field) ? found.filter((each) => each[field].split(" ").includes(text)) : [];
    if (exact.length) found = exact;
  }
  const isExact = (each) => [each.op, ...each.name.split("\n")].includes(normalise(query));
  return [...found.filter(isExact), ...found.filter((each) => !isExact(each))];
}

// The report's search. It must give the same answers as the widget's, in views/picture/search.py.

const TERM = /(?:(name|op|dtype|shape|module|file|code):\s*)?((?:\[[^\]]*\]?|[^\s[])+)/g;

const normalise = (text) => text.toLowerCase().replaceAll(" ", "");

/** The texts that a query is matched against. `fields` has the members of Python's `search.Fields`. */
export function searchable(fields) {
  const [name, op, types] = [fields.names, fields.op, fields.types].map(normalise);
  const shape = (types.match(/\[.*/g) ?? []).join("\n");
  const [module, file, code] = [fields.module, fields.file, fields.code].map((text) => normalise(text ?? ""));
  const label = [name.split("\n")[0], op, module].join("\n");
  const anything = [name, op, types, module, file, code].join("\n");
  return { name, op, dtype: fields.dtypes, shape, module, file, code, anything, label, kind: fields.kind };
}

/** Matches the words in a row, with any punctuation between them, but not inside a longer number. */
function wholeWords(...words) {
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const [before, after] = [/^\d/.test(words[0]) ? "(?<!\\d)" : "", /\d$/.test(words.at(-1)) ? "(?!\\d)" : ""];
  return new RegExp(before + escaped.join("[^a-z0-9\\n]*") + after);
}

/** The records that match every word of the query, the best first. Each extends a `searchable`. */
export function find(records, query) {
  const terms = [...query.toLowerCase().matchAll(TERM)].map(([, field = "anything", word]) => [field, normalise(word)]);
  let found = terms.length ? records : [];
  for (const [field, text] of terms) {
    found = found.filter((each) => each[field].includes(text));
    if (["op", "dtype"].includes(field)) {
      const exact = found.filter((each) => each[field].split(" ").includes(text));
      if (exact.length) found = exact;
    } else if (/^(?:.*\.py:)?\d+$/.test(text)) {
      const number = wholeWords(text);
      const places = field === "anything" && /^\d+$/.test(text) ? ["name", "op", "shape", "module"] : [field];
      found = found.filter((each) => places.some((place) => number.test(each[place])));
    }
  }
  const words = terms.map(([, text]) => text);
  const phrases = [...words.map((word) => wholeWords(word)), ...words.slice(1).map((word, at) => wholeWords(words[at], word))];
  const ranked = found.map((record) => ({
    record,
    inexact: ![record.op, ...record.name.split("\n")].includes(normalise(query)),
    constant: record.kind === "constant",
    misses: phrases.filter((phrase) => !phrase.test(record.label)).length,
  }));
  ranked.sort((a, b) => a.inexact - b.inexact || a.constant - b.constant || a.misses - b.misses);
  return ranked.map(({ record }) => record);
}

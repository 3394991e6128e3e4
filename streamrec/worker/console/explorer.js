// One user's recommendations and ratings, similar items, and the buttons that rate.

import { get, latestOnly, post } from "./api.js";
import { byId, element, nameOf, number, onSubmit, redraw, showProblem } from "./dom.js";

const LISTED = 8;
const RATINGS_LISTED = 100;

let user = new URLSearchParams(location.hash.slice(1)).get("user") ?? "";
const visitor = new Map(); // by item: the ratings of someone with no id, which stay in this page
let view = null; // the latest answers about the user
let lookup = null; // { similarTo: entry } or { text }; until then, the first recommendation
let listed = new Set();
let rangeIsSettled = false;

const loadUser = latestOnly(async () => {
  const asked = { n: LISTED, explain: true };
  if (user) {
    const [answer, { ratings }] = await Promise.all([
      post("recommend", { ...asked, user }),
      get("ratings", { user, n: RATINGS_LISTED }),
    ]);
    return { ...answer, ratings };
  }
  const ratings = [...visitor.values()].reverse();
  if (visitor.size) {
    asked.ratings = Object.fromEntries([...visitor].map(([item, { rating }]) => [item, rating]));
  }
  return { ...(await post("recommend", asked)), ratings };
});

const loadLookup = latestOnly(({ text, similarTo }) =>
  text ? get("search", { text, n: LISTED }) : get("similar", { item: similarTo.item, n: LISTED }),
);

export async function refreshExplorer(status) {
  if (status?.scale && !rangeIsSettled) setRange(...status.scale);
  const answers = await loadUser();
  if (!answers) return;
  view = answers;
  if (!rangeIsSettled && (view.items[0]?.rating ?? null) !== null) guessRange();
  showRecommended();
  showRatings();
  await refreshLookup();
}

export function showSimilar(entry) {
  lookup = { similarTo: entry };
  byId("lookup-title").scrollIntoView({ block: "nearest" });
  attempt(refreshLookup);
}

async function refreshLookup() {
  const asked = lookup ?? (view?.items[0] && { similarTo: view.items[0] });
  const answer = asked ? await loadLookup(asked) : { items: [] };
  if (!answer) return;
  const similarTo = asked?.similarTo;
  const heading = similarTo ? `Similar to ${nameOf(similarTo)}` : asked ? "Found" : "Similar items";
  byId("lookup-title").textContent = heading;
  const rows = answer.items.map((entry) => rowOf(entry, similarTo && number(entry.score, 2)));
  showRows("lookup", rows, "No items.");
}

function showRecommended() {
  const source = byId("source");
  source.hidden = view.items.length === 0;
  source.textContent = view.source;
  source.className = view.source === "personal" ? "pill good" : "pill";
  const rows = view.items.map((entry) => ({
    ...rowOf(entry, entry.rating === null ? null : number(entry.rating, 1)),
    remark: explanation(entry.because),
  }));
  const before = listed;
  listed = new Set(rows.map((row) => row.item));
  const isFresh = (row) => before.size > 0 && !before.has(row.item);
  showRows("recommended", rows, "Nothing to recommend yet.", isFresh);
}

function explanation(because) {
  const reasons = (because ?? []).filter((reason) => reason.contribution > 0).slice(0, 2);
  const named = reasons.map((one) => nameOf(one) + (one.rating === null ? "" : ` (${one.rating})`));
  return named.length ? `Because of ${named.join(" and ")}` : null;
}

function showRatings() {
  const list = byId("ratings");
  redraw(list, [user, view.ratings], () => {
    if (view.ratings.length === 0) return [hint("None yet. Rate an item and watch the list change.")];
    return view.ratings.map((entry) => {
      const takeBack = element("button", { className: "link", title: "Take back" }, "×");
      takeBack.ariaLabel = `Take back the rating of ${nameOf(entry)}`;
      takeBack.onclick = () => rate(entry, null);
      const figure = element("span", { className: "figure" }, String(entry.rating));
      return element("li", {}, itemName(entry), figure, takeBack);
    });
  });
}

function rowOf({ item, title }, figure) {
  return { item, title, figure, given: view?.ratings.find((entry) => entry.item === item)?.rating };
}

function showRows(id, rows, whenEmpty, isFresh = () => false) {
  const meaning = id === "recommended" ? "Predicted rating" : "Similarity";
  redraw(byId(id), [rows, steps()], () => {
    if (rows.length === 0) return [hint(whenEmpty)];
    return rows.map((row) =>
      element(
        "li",
        { className: isFresh(row) ? "fresh" : "" },
        itemName(row, row.remark),
        row.figure && element("span", { className: "figure", title: meaning }, row.figure),
        ratingButtons(row),
      ),
    );
  });
}

export function itemName(entry, remark) {
  const name = element("bdi", {}, nameOf(entry));
  const button = element("button", { className: "title", title: `Item ${entry.item}` }, name);
  button.onclick = () => showSimilar(entry);
  return element("div", { className: "what" }, button, remark && element("small", {}, remark));
}

const hint = (text) => element("li", { className: "quiet" }, text);

function ratingButtons(row) {
  const buttons = steps().map((rating) =>
    element(
      "button",
      {
        ariaLabel: `Rate ${nameOf(row)} ${rating}`,
        ariaPressed: String(rating === row.given),
        onclick: () => rate(row, rating),
      },
      String(rating),
    ),
  );
  return element("span", { className: "rate" }, ...buttons);
}

// Five ratings from the lowest to the highest, whole where the scale has room for that.
function steps() {
  const [low, high] = ["low", "high"].map((id) => byId(id).valueAsNumber);
  if (!(low < high)) return [];
  const tidy = (value) => (high - low >= 4 ? Math.round(value) : Number(value.toPrecision(3)));
  return [low, ...[1, 2, 3].map((step) => tidy(low + (step * (high - low)) / 4)), high];
}

function setRange(low, high) {
  byId("low").value = low;
  byId("high").value = high;
  rangeIsSettled = true;
}

// A model with no --scale: take the usual scale that holds its best predictions.
function guessRange() {
  const best = Math.max(...view.items.map((entry) => entry.rating));
  const high = [1, 5, 10, 100].find((top) => best <= 1.1 * top) ?? Math.ceil(best);
  setRange(high === 1 ? 0 : 1, high);
}

function rate({ item, title }, rating) {
  attempt(async () => {
    if (user) {
      const event = rating === null ? { type: "unrate", user, item } : { user, item, rating };
      await post("events?wait=true", event);
    } else {
      visitor.delete(item);
      if (rating !== null) visitor.set(item, { item, title, rating });
    }
    await refreshExplorer();
  });
}

export async function attempt(act) {
  try {
    await act();
    showProblem(byId("explore-problem"), null);
  } catch (error) {
    showProblem(byId("explore-problem"), error.message);
  }
}

function introduceUser() {
  byId("user").value = user;
  byId("user-hint").textContent = user
    ? "Ratings given here are real events, stored for this user."
    : "As a visitor, your ratings stay in this page and nothing is stored.";
}

onSubmit("user-form", () => {
  user = byId("user").value;
  listed = new Set();
  introduceUser();
  attempt(refreshExplorer);
});
onSubmit("search-form", () => {
  const text = byId("search").value.trim();
  lookup = text ? { text } : null;
  attempt(refreshLookup);
});
byId("range").addEventListener("change", () => {
  rangeIsSettled = true;
  attempt(refreshExplorer);
});
introduceUser();

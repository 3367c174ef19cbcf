"use strict";
// Lists are drawn a page at a time and contents when opened, so the document
// stays small. Recorded text only ever enters it as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const groups = data.groups ?? [];
const filter = document.getElementById("filter");
const chips = [...document.querySelectorAll(".chip")];

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function count(n, noun) {
  return `${n} ${noun}${n === 1 ? "" : "s"}`;
}

// paged appends the first items to parent, and a button for the next ones.
function paged(parent, items, draw, from = 0, size = 10) {
  parent.append(...items.slice(from, from + size).map((item, i) => draw(item, from + i)));
  const left = items.length - from - size;
  if (left <= 0) return;
  const more = el("button", "more", `Show ${Math.min(left, 100)} more of ${left}`);
  more.onclick = () => {
    more.remove();
    paged(parent, items, draw, from + size, 100);
  };
  parent.append(more);
}

// lazy returns a details element that is filled when first opened.
function lazy(className, summary, open, fill) {
  const details = el("details", className, el("summary", "", ...summary));
  if (open) {
    details.open = true;
    fill(details);
  } else {
    details.addEventListener("toggle", () => fill(details), { once: true });
  }
  return details;
}

function sideBySide(heading, rows) {
  const fold = () => {
    let closedAt = Infinity;
    rows.forEach((row, i) => {
      lines[i].hidden = row.depth > closedAt;
      if (!lines[i].hidden) closedAt = lines[i].querySelector('[aria-expanded="false"]') ? row.depth : Infinity;
    });
  };
  const lines = rows.map((row) => {
    let name = row.name;
    if (row.mark === "branch") {
      name = el("button", "", row.name);
      name.setAttribute("aria-expanded", true);
      name.onclick = () => {
        name.setAttribute("aria-expanded", name.getAttribute("aria-expanded") !== "true");
        fold();
      };
    }
    const first = el("td", "", name);
    first.style.paddingLeft = `${10 + 16 * Math.min(row.depth, 12)}px`;
    return el("tr", row.mark, first, el("td", "", row.recorded), el("td", "", row.replayed));
  });
  return el("table", "", el("tr", "", ...[heading, "Recorded", "Replayed"].map((text) => el("th", "", text))), ...lines);
}

function drawFinding(f) {
  const rows = (f.differences ?? []).map((d) => ({ ...d, depth: 0, name: d.path, mark: d.kind ? "differs" : "" }));
  return el("div", "finding",
    el("p", "", el("b", "", f.summary), f.repeats && ` (${f.repeats + 1} times)`, " ",
      f.file && el("code", "muted", f.line ? `${f.file}:${f.line}` : f.file)),
    rows.length && sideBySide("Path", rows),
    f.detail && el("pre", "", f.detail),
    f.next && el("p", "muted", f.next));
}

function drawCase(c, open) {
  const summary = [el("code", "", c.id), c.operation && el("span", "muted", c.operation), el("span", "end", c.latency)];
  return lazy("case", summary, open, (details) => details.append(el("div", "",
    c.why && el("p", "warning", c.why),
    ...(c.findings ?? []).map(drawFinding),
    ...(c.trees ?? []).map((tree) => sideBySide(tree.subject, tree.rows)),
    c.output && el("pre", "", c.output),
    c.aside && el("p", "muted", c.aside),
    !c.findings && el("p", "muted", "No findings."))));
}

function drawRule(text) {
  const code = el("pre", "", text);
  const copy = el("button", "", "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text + "\n");
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
  };
  return el("div", "rule", el("p", "muted", "If this is noise and not a regression, add to retake.yaml:"), code, copy);
}

function drawGroup({ group, cases }, position) {
  const open = position === 0 && group.status !== "passed";
  const summary = [el("span", `badge ${group.status}`, group.status), group.kind && el("span", "kind", group.kind),
    el("code", "", group.title), el("span", "end", count(cases.length, "case"))];
  return lazy("group", summary, open, (details) => {
    if (group.rule) details.append(drawRule(group.rule));
    paged(details, cases, (c, i) => drawCase(c, open && i === 0), 0, 5);
  });
}

function searchText(c) {
  const findings = (c.findings ?? []).flatMap((f) =>
    [f.summary, f.file, f.detail, ...(f.differences ?? []).flatMap((d) => [d.path, d.recorded, d.replayed])]);
  return (c.search ??= [c.id, c.operation, c.why, ...findings].join("\n").toLowerCase());
}

function draw() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const statuses = chips.filter((chip) => chip.getAttribute("aria-pressed") === "true").map((chip) => chip.value);
  const matching = groups.filter((group) => statuses.includes(group.status)).map((group) => {
    const heading = `${group.status} ${group.kind ?? ""} ${group.title}`.toLowerCase();
    const rest = words.filter((word) => !heading.includes(word));
    return { group, cases: group.cases.map((i) => data.cases[i]).filter((c) => rest.every((word) => searchText(c).includes(word))) };
  }).filter(({ cases }) => cases.length);
  const main = document.getElementById("groups");
  main.replaceChildren();
  paged(main, matching, drawGroup, 0, 50);
  document.getElementById("shown").textContent =
    `${new Set(matching.flatMap(({ cases }) => cases)).size} of ${count(data.cases.length, "case")}`;
}

filter.oninput = draw;
for (const chip of chips) {
  chip.onclick = () => {
    chip.setAttribute("aria-pressed", chip.getAttribute("aria-pressed") !== "true");
    draw();
  };
}
document.getElementById("blocked").remove();
draw();

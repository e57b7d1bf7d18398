
// A heading lists its rows' ranks in SQL's order, so that every type sorts as it does there.
// A click sorts upwards, the next downwards, and a third restores the result's own order.
const NEXT = { none: "ascending", ascending: "descending", descending: "none" };

for (const table of document.querySelectorAll("table")) {
  const rows = [...table.tBodies[0].rows];
  const headings = table.querySelectorAll("th[data-ranks]");
  for (const heading of headings) {
    heading.addEventListener("click", () => {
      const way = NEXT[heading.getAttribute("aria-sort") ?? "none"];
      const sign = { ascending: 1, descending: -1, none: 0 }[way];
      // NULL has the rank 0, and comes last either way.
      const keys = heading.dataset.ranks
        .split(" ")
        .map((rank) => sign && (Number(rank) * sign || rows.length + 1));
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", way);
      const order = [...rows.keys()].sort((one, other) => keys[one] - keys[other]);
      table.tBodies[0].append(...order.map((place) => rows[place]));
    });
  }
}

// Added to the Furo theme: formulas, tables and figures on a narrow screen, and the order of search results.

const SMALLEST = 0.6; // of a formula's usual size
const all = (selector) => [...document.querySelectorAll(selector)];

// A formula that is too wide becomes smaller. If that is not enough, it scrolls, and says so.
function fitFormulas() {
  const boxes = all("article .math").filter((box) => box.querySelector("mjx-math"));
  for (const box of boxes) {
    box.style.fontSize = "";
    box.classList.remove("scrolls");
  }
  const width = (element) => element.getBoundingClientRect().width;
  const scales = boxes.map((box) => width(box) / width(box.querySelector("mjx-math")));
  boxes.forEach((box, i) => {
    if (!(scales[i] < 0.999)) return;
    box.style.fontSize = `${98 * Math.max(scales[i], SMALLEST)}%`;
    box.classList.toggle("scrolls", scales[i] < SMALLEST);
  });
}

// A table that is too wide becomes one card for each row, so that no column is hidden.
function fitTables() {
  for (const box of all("article .table-wrapper")) {
    box.classList.remove("cards");
    box.classList.toggle("cards", box.scrollWidth > box.clientWidth + 1);
  }
}

// In a card, each cell repeats the heading of its column.
function repeatHeadings() {
  for (const cell of all("article .table-wrapper td")) {
    const heading = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex]?.querySelector("p")?.cloneNode(true);
    if (!heading?.textContent || !cell.textContent.trim()) continue;
    heading.className = "heading";
    cell.prepend(heading);
  }
}

for (const picture of all("article img")) {
  const box = picture.parentElement, button = document.createElement("button");
  const label = (isLarge) => (button.textContent = isLarge ? "Make the figure small" : "Enlarge the figure");
  button.className = "enlarge";
  button.onclick = picture.onclick = () => label(box.classList.toggle("enlarged"));
  label(false);
  box.after(button);
}

function fit() {
  fitTables();
  fitFormulas();
}
addEventListener("load", () => Promise.resolve(window.MathJax?.startup?.promise).then(repeatHeadings).then(fit));
addEventListener("resize", fit);
addEventListener("toggle", fit, true);

// Only the search page has these two objects, which are Sphinx's.
if (typeof Search !== "undefined") {
  const words = new URLSearchParams(location.search).get("q")?.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const lessons = all(".sidebar-tree a").map((link) => link.href.match(/lessons\/\d\w+(?=\.html)/)?.[0]).filter(Boolean);
  // First the lessons with the words in their title, then those with them in a heading. An earlier lesson wins a tie.
  Scorer.score = ([page, title, anchor, , score]) => {
    const isNamed = words.every((word) => title.toLowerCase().includes(word));
    if (!lessons.includes(page)) return score;
    return isNamed ? (anchor ? 100 : 200) - lessons.indexOf(page) : score + 1;
  };
  // The page is not typeset here, so a formula is shown only if it is plain text.
  const textOf = Search.htmlToText, formula = /\\\((.*?)\\\)|\\\[.*?\\\]/gs;
  Search.htmlToText = (...page) => textOf(...page).replace(formula, (_, tex = "\\") => (/[\\_^]/.test(tex) ? "…" : tex));
}

// Attention with one query, in two dimensions.

const NAMES = ["A", "B", "C", "D"];
const KEYS = [[2, 0], [0, 2], [-2, 1], [-1, -2]];
const VALUES = [[3, 2], [-2, 3], [2, -3], [-3, -1]];

function attend(q) {
  const scores = KEYS.map((k) => dot(q, k) / Math.sqrt(q.length));
  const e = scores.map((score) => Math.exp(score - Math.max(...scores)));
  const weights = e.map((x) => x / sum(e)); // the softmax
  const y = [0, 1].map((j) => dot(weights, VALUES.map((v) => v[j])));
  return { scores, weights, y };
}

const vector = (x, digits) => `(${x.map((element) => fixed(element, digits)).join(",\u00a0")})`;

function plane(id) {
  const pen = plot(byId(id), [-4, 4], [-4, 4], 1);
  pen.line([[-4, 0], [4, 0]], "faint");
  pen.line([[0, -4], [0, 4]], "faint");
  return pen;
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// Label the four points and the red one, which was drawn last. A label takes the first place that is free.
function labelAll(pen, points, kind, colour, radii, moving, name) {
  const taken = [pen.svg.lastChild.getBoundingClientRect()];
  function place(point, text, colour, radius) {
    const outwards = point[1] > 0 ? -1 : 1;
    for (const steps of [1, -1, 2, -2, 3, -3]) {
      const dy = outwards * Math.sign(steps) * (radius - 7 + 17 * Math.abs(steps));
      const label = pen.label(point, text, colour, 0, dy), box = label.getBoundingClientRect();
      if (!taken.some((other) => overlap(box, other))) return taken.push(box);
      label.remove();
    }
  }
  points.forEach((point, i) => place(point, `${kind} ${NAMES[i]}`, colour, radii[i]));
  place(moving, name, "red", 8);
}

function draw() {
  const q = [numberIn("q0"), numberIn("q1")], { scores, weights, y } = attend(q);
  const keys = plane("keys"), values = plane("values");
  const radii = weights.map((weight) => 3 + 9 * Math.sqrt(weight));
  byId("rows").replaceChildren();
  NAMES.forEach((name, i) => {
    const radius = radii[i];
    keys.line([[0, 0], KEYS[i]], "blue");
    keys.point(KEYS[i], "blue", radius);
    values.line([y, VALUES[i]], "green", 0.5 + 6 * weights[i]);
    values.point(VALUES[i], "green", radius);

    const row = add(byId("rows"), "tr"), percent = `${100 * weights[i]}%`;
    const bar = `background: linear-gradient(to right, var(--shade) ${percent}, transparent ${percent})`;
    add(row, "td", {}, `${name}\u00a0${vector(KEYS[i], 0)}`);
    add(row, "td", {}, fixed(scores[i]));
    add(row, "td", { style: bar }, fixed(weights[i], 3));
    add(row, "td", {}, vector(VALUES[i], 0));
  });
  keys.line([[0, 0], q], "red", 3);
  keys.point(q, "red", 8);
  values.point(y, "red", 6);
  labelAll(keys, KEYS, "key", "blue", radii, q, "q");
  labelAll(values, VALUES, "value", "green", radii, y, "weighted sum");
  q.forEach((x, i) => (byId(`q${i}-text`).textContent = fixed(x, 1)));
  byId("result").textContent =
    `The attention weights are the softmax of the scores. The weighted sum of the values is ${vector(y, 2)}.`;
}

dragToSet(byId("keys"), ["q0", "q1"], draw);
start(draw);
